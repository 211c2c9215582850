"""Runs many refits of one design, on the package's threads or on any `concurrent.futures` executor."""

import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from lackfit.errors import LackfitError
from lackfit.threads import each, serial, slices, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_BAR_AFTER_SECONDS = 1.0
_kept: dict[str, Any] = {}  # in a worker, the last job that it was sent


class Refits(Generic[Item, Result]):
    """`job` holds the design, and must be picklable to leave this process. Its result for an item may depend on
    nothing but the item, so that every executor gives the same results."""

    def __init__(self, job: Callable[[Item], Result], executor: Any = None) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise LackfitError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}.")
        self.job, self.executor = job, executor
        self._dask = getattr(executor, "_client", executor)
        self._sent: Any = None

    def map(self, items: Sequence[Item], label: str = "Refitting") -> list[Result]:
        results: list[Result] = []
        with _progress(label, len(items)) as advance:
            for batch in self._batches(items):
                results += batch
                advance(len(results))
        return results

    def _batches(self, items: Sequence[Item]) -> Iterator[list[Result]]:
        singles = [[item] for item in items]
        if self.executor is None:
            yield from each(partial(_run, self.job), singles)
            return
        if isinstance(self.executor, ThreadPoolExecutor):
            futures = [self.executor.submit(_run, self.job, single) for single in singles]
        elif hasattr(self._dask, "scatter"):
            self._sent = self._sent or self._dask.scatter([self.job], broadcast=True, hash=False)[0]
            futures = [self._dask.submit(_run, self._sent, single, pure=False) for single in singles]
        else:
            yield from self._in_other_processes(items)
            return
        with _cancelled_after(futures):
            yield from (future.result() for future in futures)

    def _in_other_processes(self, items: Sequence[Item]) -> Iterator[list[Result]]:
        """A plain executor cannot address a worker. The first tasks carry the design, which each worker keeps; a later
        task carries it only after landing on a worker without it."""
        is_first, self._sent = self._sent is None, self._sent or (uuid.uuid4().hex, _pickled(self.job))
        key, pickled = self._sent
        workers = getattr(self.executor, "_max_workers", None) or thread_count()
        parts = [items[part] for part in slices(len(items), max(1, -(-len(items) // workers)))]
        futures = [self.executor.submit(_run_kept, key, pickled if is_first else None, part) for part in parts]
        with _cancelled_after(futures):
            for k, part in enumerate(parts):
                if futures[k].result() is None:
                    futures[k] = self.executor.submit(_run_kept, key, pickled, part)
            yield from (future.result() for future in futures)


@contextmanager
def _cancelled_after(futures: Sequence[Any]) -> Iterator[None]:
    try:
        yield
    finally:
        for future in futures:
            future.cancel()


def _pickled(job: Any) -> bytes:
    try:
        return pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise LackfitError(
            f"The work cannot be sent to another process ({error}). Define functions in a module."
        ) from None


def _run_kept(key: str, pickled: bytes | None, items: Sequence[Any]) -> list[Any] | None:
    job = _kept.get(key)
    if job is None:
        if pickled is None:
            return None
        _kept.clear()
        job = _kept[key] = pickle.loads(pickled)
    return _run(job, items)


def _run(job: Any, items: Sequence[Any]) -> list[Any]:
    with serial():
        return [job(item) for item in items]


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, once the work has proved long."""
    started = time.monotonic()
    bars: list[Any] = []

    def advance(done: int) -> None:
        if not bars and time.monotonic() - started > _BAR_AFTER_SECONDS and sys.stderr and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bars.append(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            bars[0].add_task(label, total=total)
            bars[0].start()
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        for bar in bars:
            bar.stop()
