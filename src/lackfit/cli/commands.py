"""The commands that fit a model. Each says whether it found the model sound."""

import multiprocessing
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from lackfit.cli.advice import advice_with_flags, respelt, reworded_report
from lackfit.cli.console import compilation_notice, output, say
from lackfit.cli.estimates import estimates, strict_json
from lackfit.cli.options import MODEL_FLAGS
from lackfit.cli.sources import read_data, source_words
from lackfit.errors import LackfitError, require_one_of
from lackfit.families import get_family
from lackfit.files import check_destination, write_table
from lackfit.frames import series
from lackfit.model.fit import Fit, fit
from lackfit.model.fitted import KINDS
from lackfit.model.summary import summarize
from lackfit.targets import check_target
from lackfit.text import counted
from lackfit.threads import thread_count


def run(options: Namespace) -> bool:
    get_family(options.family)
    if options.data == "-" and sys.stdin is None:
        raise LackfitError("Standard input is closed. Pipe the data in, or name a file.")
    with compilation_notice():
        return {"fit": _fit, "residuals": _residuals, "check": _check}[options.command](options)


def _fit(options: Namespace) -> bool:
    with _fitted(options) as model:
        notes = [note._replace(message=respelt(note.message, options, model.sample.frame)) for note in model.notes]
        text = strict_json(estimates(model, notes)) if options.json else summarize(model, notes)
    with output():
        print(text)
    return _is_usable(model)


def _residuals(options: Namespace) -> bool:
    destination = None if options.output == "-" else options.output
    check_destination(destination, options.data)
    kinds, copied = _names(options.kinds), options.columns or []
    check_target(options.target)
    for kind in kinds or ():
        require_one_of("kind of residual", kind, KINDS)
    with _fitted(options, labels=copied) as model:
        table = model.table(options.target, options.seed, kinds=kinds)
    for name in reversed([name for name in dict.fromkeys(copied) if name not in model.sample.columns]):
        table.insert(0, f"{name}_data" if name in table else name, series(model.sample.frame, name).array)
    with output():
        write_table(table, destination, source=options.data)
    if destination is not None:
        say(f"Wrote {counted(len(table), 'row')} to {destination}.")
    return _is_usable(model)


def _check(options: Namespace) -> bool:
    from rich.console import Console

    from lackfit.report import check

    check_destination(options.html, options.data, table=False)
    columns = [name for name in (options.time, *(options.coords or ())) if name is not None]
    labels = [] if options.cluster is None else [options.cluster]
    with _executor(options.executor) as executor, _fitted(options, columns, labels) as model:
        given = {name: getattr(options, name) for name in ("cluster", "time", "coords", "seed")}
        report = check(model, checks=_names(options.checks), executor=executor, **given)
    report = reworded_report(report.with_source(source_words(options)))
    suggests = not report.ok if options.suggestions is None else options.suggestions
    if options.html is not None:
        report.to_html(options.html, suggestions=suggests)
        say(f"Wrote the report to {options.html}.")
    # Asking for the suggestions fits them, and every later view then shows them.
    text = strict_json(report.to_dict(suggestions=suggests)) if options.json else report.text(suggestions=suggests)
    with output():
        if sys.stdout.isatty() and not options.json:
            Console(soft_wrap=True).print(report)
        else:
            print(text)
    return bool(report.ok) and _is_usable(model)


@contextmanager
def _fitted(options: Namespace, columns: Sequence[str] = (), labels: Sequence[str] = ()) -> Iterator[Fit]:
    frame = read_data(options, list(columns), list(labels))
    for name in (*columns, *labels):
        series(frame, name)
    with advice_with_flags(options, frame):
        model = fit(options.formula, frame, **{name: getattr(options, name) for name in MODEL_FLAGS})
        say(_rows_used(model))
        yield model


def _rows_used(model: Fit) -> str:
    sample, text = model.sample, f"Read {counted(len(model.sample.frame), 'row')}"
    if dropped := sample.dropped:
        causes = ", ".join(f"{count:,} in {name}" for name, count in sample.missing.items())
        text += f"; left out {dropped:,} for missing values ({causes})"
    return f"{text}; used {model.nobs:,}."


def _is_usable(model: Fit) -> bool:
    return not any(note.topic in ("convergence", "separation") for note in model.notes)


def _names(words: list[str] | None) -> list[str] | None:
    """Names of ours, which hold no commas, and so may be listed with them."""
    return None if words is None else " ".join(words).replace(",", " ").split()


def _executor(where: str) -> AbstractContextManager[Any]:
    if where == "threads":
        return nullcontext()
    if where == "processes":
        return ProcessPoolExecutor(thread_count(), multiprocessing.get_context("spawn"))
    if "://" not in where:
        raise LackfitError(f"--executor is threads, processes or a Dask scheduler's tcp:// address, not {where!r}.")
    try:
        from distributed import Client

        return Client(where)
    except ImportError:
        raise LackfitError("Refits on a Dask cluster need: pip install 'lackfit[dask]'") from None
    except (OSError, ValueError) as error:
        raise LackfitError(f"Cannot reach the Dask scheduler at {where}: {error}") from None
