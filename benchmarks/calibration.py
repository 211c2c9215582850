"""False alarms and power of `lackfit.check` at the 5% level, printed as Markdown tables.

    python benchmarks/calibration.py [--count 200] [--seed 0] [WORD ...]

Words pick the scenarios whose names contain one of them. The exit status is 1 if a right model alarms more often
than 5% allows, by a binomial test that allows for the number of rates examined.
"""

import argparse
import sys
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from calibration_scenarios import SCENARIOS
from scipy.stats import binom

import lackfit as lf
from lackfit.threads import serial

LEVEL = 0.05


def alarms(name, seed, index):
    """Which tests were significant on one data set, and whether the tests together found a problem."""
    scenario, rng = SCENARIOS[name], np.random.default_rng([seed, zlib.crc32(name.encode()), index])
    with serial(), warnings.catch_warnings(category=lf.LackfitWarning, action="ignore"):
        report = lf.check(scenario.model(scenario.draw(rng), rng), seed=index, **scenario.check)
    tested = {check: finding for check, finding in report.items() if finding.p_value is not None}
    # A negligible finding counts too, so that large samples get no credit from the thresholds.
    verdict = any(finding.adjusted_p_value <= LEVEL for finding in tested.values())
    return {check: finding.p_value <= LEVEL for check, finding in tested.items()} | {"verdict": verdict}


def rates(name, count, seed=0, mapper=map):
    return pd.DataFrame(mapper(partial(alarms, name, seed), range(count))).astype(float).sum() / count


def highest_allowed(count):
    return binom.ppf(0.9998, count, LEVEL) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    names = [name for name in SCENARIOS if not args.words or any(word in name for word in args.words)]
    holds, verdicts = True, []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        measure = partial(rates, count=args.count, seed=args.seed, mapper=partial(pool.map, chunksize=5))
        print("| Right model | Verdict | Mean of the checks | Highest check |\n| --- | --- | --- | --- |")
        for name in (name for name in names if not SCENARIOS[name].fault):
            found = measure(name)
            checks = found.drop("verdict")
            print(
                f"| {name} | {found.verdict:.3f} | {checks.mean():.3f} | {checks.idxmax()} {checks.max():.3f} |",
                flush=True,
            )
            holds &= found.max() <= highest_allowed(args.count)
            verdicts.append(found.verdict)
        print(f"\nMean of the verdicts: {np.mean(verdicts or [np.nan]):.3f}\n")
        print("| Wrong model | Check | Its power | Verdict | Should stay quiet |\n| --- | --- | --- | --- | --- |")
        for name in (name for name in names if SCENARIOS[name].fault):
            scenario, found = SCENARIOS[name], measure(name)
            quiet = ", ".join(f"{check} {found[check]:.3f}" for check in scenario.watch)
            print(
                f"| {name} | {scenario.fault} | {found[scenario.fault]:.3f} | {found.verdict:.3f} | {quiet} |",
                flush=True,
            )
            holds &= all(found[check] <= highest_allowed(args.count) for check in scenario.watch)
    return not holds


if __name__ == "__main__":
    sys.exit(main())
