"""Fits random small and awkward models, calls everything on them, and lets glmmTMB judge some.

    python benchmarks/stress.py [--models 2000] [--judged 500] [--rscript PATH] [--scratch FOLDER] [NUMBER ...]

The judge needs R with glmmTMB and jsonlite. Its answers are kept in the scratch folder, so it runs once.
Exit status 1 means a crash, a hang, a stray warning, an unexplained NaN, or a worse optimum passed off as converged.
"""

import argparse
import faulthandler
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from stress_models import Case, make_case

import lackfit as lf

_HANG_SECONDS = 300
_LOGLIK_SLACK = 0.01


def unexplained(fit: lf.Fit, case: Case) -> Iterator[str]:
    """The results that are not finite although no note or documented rule says why."""
    topics = {note.topic for note in fit.notes}
    used = np.zeros(len(case.data), bool)
    used[fit.sample.rows[fit.sample.response.active]] = True
    is_quasi, has_df = case.call["family"].startswith("quasi"), fit.df_resid > 0
    results: dict[str, Any] = {"deviance": fit.deviance, "loglik": 0 if is_quasi else fit.loglik}
    if not topics & {"separation", "aliased"}:
        results |= {"coef": fit.coef, "se": fit.se if has_df else 0}
    if "separation" not in topics:
        results |= {f"random_cov {name}": table for name, table in fit.random_cov.items()}
    str(fit.summary())
    exact = fit.leverage().to_numpy() > 1 - 1e-9
    for target in ("conditional", "marginal", "sampled") if fit.has_random_effects else ("conditional",):
        calls = {
            "table": lambda: fit.table(target),  # noqa: B023
            "predict": lambda: fit.predict(case.data, target)[used],  # noqa: B023
            "simulate": lambda: fit.simulate(2, target)[used],  # noqa: B023
            "zero_probability": lambda: fit.zero_probability(target)[used],  # noqa: B023
        }
        if "separation" in topics:  # The data may leave a limit open, and then the prediction is NaN.
            calls["predict"] = lambda: fit.predict(case.data, target)[used].pipe(np.nan_to_num)  # noqa: B023
        for name, call in calls.items():
            try:
                results[f"{name} {target}"] = call()
            except lf.LackfitError:
                continue  # A refusal gives its reason.
        if (table := results.pop(f"table {target}", None)) is not None:
            for column in table.columns[table.columns.get_loc("observed") :]:
                if column.startswith("working") and fit.model.likelihood.inflated and "separation" in topics:
                    continue  # A separated row's mean cannot move, yet extra zeros leave it a residual.
                if column.startswith("working"):  # Beside a mean that underflows, it is beyond every float.
                    table.loc[np.isinf(table[column]) & (table[f"fitted_{target}"] == 0), column] = 0
                needs_leverage = column.startswith(("standardized", "cooks"))
                results[column] = table[column][used & ~exact & has_df if needs_leverage else used]
    if fit.converged:
        yield from (name for name, values in results.items() if not np.isfinite(np.asarray(values, float)).all())


def exercise(case: Case) -> tuple[str, str]:
    """The outcome, and what went wrong if anything did."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", lf.LackfitWarning)
        try:
            try:
                fit = lf.fit(data=case.data, **case.call)
            except lf.LackfitError:
                return "refused", ""
            fault = ", ".join(unexplained(fit, case))
        except Exception as error:
            place = [frame for frame in traceback.extract_tb(error.__traceback__) if "lackfit" in frame.filename][-1:]
            return "crashed", f"{error!r} at {[f'{Path(frame.filename).name}:{frame.lineno}' for frame in place]}"
    topics = {note.topic for note in fit.notes}
    outcome = next((topic for topic in ("convergence", "separation", "singularity") if topic in topics), "regular")
    return outcome.replace("convergence", "not converged"), fault and f"not finite: {fault}"


def write_question(case: Case, scratch: Path) -> Path:
    """Named by its content, so that no answer outlives a change to the models. Gives the answer's path."""
    columns = case.data.astype(object).where(case.data.notna(), None).to_dict("list")
    text = json.dumps({"call": case.call, "data": columns})
    path = scratch / f"{case.number:05}-{zlib.crc32(text.encode()):08x}.case"
    if not path.exists():
        path.write_text(text)
    return path.with_suffix(".answer")


def laplace_fit(case: Case) -> lf.Fit | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lf.LackfitWarning)
        try:
            return lf.fit(data=case.data, **case.call, quadrature=1, reml=False)
        except lf.LackfitError:
            return None


def compare(cases: list[Case], answers: list[dict[str, Any]]) -> bool:
    counts: Counter[str] = Counter()
    se_gaps = []
    for case, answer in zip(cases, answers, strict=True):
        fit = laplace_fit(case)
        ours = fit is not None and fit.converged
        counts.update({"lackfit converged": ours, "glmmTMB converged": answer["converged"]})
        if not answer["converged"]:
            continue
        if fit is None or not ours:
            counts["only glmmTMB converged"] += 1
            print(f"{case.number}: only glmmTMB converged; {case.flaw}; {case.call}")
            continue
        gap = fit.loglik - answer["loglik"]
        if gap < -_LOGLIK_SLACK and answer.get("out_of_range"):
            counts["glmmTMB left the link's range"] += 1
            continue
        if gap < -_LOGLIK_SLACK and answer["se"] and not any(answer["se"]):
            counts["glmmTMB is higher, but has no standard errors"] += 1
            print(f"{case.number}: glmmTMB is higher by {-gap:.3f}, without standard errors; {case.flaw}; {case.call}")
            continue
        counts["worse" if gap < -_LOGLIK_SLACK else "better" if gap > _LOGLIK_SLACK else "the same"] += 1
        if gap < -_LOGLIK_SLACK:
            print(f"{case.number}: log-likelihood worse by {-gap:.3f}; {case.flaw}; {case.call}")
        # A classical GLM follows R's glm, with expected information and Pearson's scale, which glmmTMB does not.
        if abs(gap) < 1e-3 and not fit.solution.is_classical and not {"separation"} & {n.topic for n in fit.notes}:
            errors = {re.sub(r"\[T\.|\W", "", name): value for name, value in fit.se.items()}
            theirs = zip(answer["names"], answer["se"], strict=True)
            ratios = [errors[re.sub(r"\W", "", name)] / value for name, value in theirs if value]
            se_gaps.append(np.nanmax(np.abs(np.subtract(ratios, 1)), initial=0))
            if se_gaps[-1] > 0.05:
                print(f"{case.number}: a standard error differs by {se_gaps[-1]:.0%}; {case.flaw}; {case.call}")
    print(f"Judged {len(cases)}: {dict(counts)}")
    if se_gaps:
        within = {f"{limit:.0%}": int(np.sum(np.array(se_gaps) <= limit)) for limit in (0.01, 0.05)}
        print(f"Of {len(se_gaps)} at the same optimum, all standard errors agree within: {within}")
    return not counts["worse"] and counts["lackfit converged"] >= counts["glmmTMB converged"]


def main() -> bool:
    peers = Path(os.environ.get("PEERS", Path.home() / ".cache/lackfit-peers"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("numbers", nargs="*", type=int, help="only these models")
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--judged", type=int, default=500, help="0 needs no R")
    parser.add_argument("--first", type=int, default=0, help="the first model's number")
    parser.add_argument("--rscript", default=peers / "r/bin/Rscript")
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir()) / "lackfit-stress")
    options = parser.parse_args()

    outcomes: Counter[str] = Counter()
    slowest = 0.0
    for number in options.numbers or range(options.first, options.first + options.models):
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        case, started = make_case(number), time.process_time()
        outcome, fault = exercise(case)
        slowest = max(slowest, time.process_time() - started)
        outcomes.update([outcome] + ["faults"] * bool(fault))
        if fault:
            print(f"{number}: {fault}; {outcome}; {case.flaw}; {case.call}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    print(f"Outcomes: {dict(outcomes)}; the slowest took {slowest:.1f} s, any compilation included")

    candidates = map(make_case, options.numbers or itertools.count(options.first))
    cases = list(itertools.islice((case for case in candidates if case.suits_judge), options.judged))
    options.scratch.mkdir(parents=True, exist_ok=True)
    paths = [write_question(case, options.scratch) for case in cases]
    if not all(path.exists() for path in paths):
        subprocess.run([options.rscript, Path(__file__).with_name("stress_judge.R"), options.scratch], check=True)
    return compare(cases, [json.loads(path.read_text()) for path in paths]) and not outcomes["faults"]


if __name__ == "__main__":
    sys.exit(not main())
