"""One pool of threads for the whole package, which does not compete with BLAS's own."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LONG_CALL = "lackfit, long call"
_local = threading.local()
_lock = threading.Lock()
_blas_limits: list[Any] = []


def thread_count() -> int:
    """The cores that this process may use, or LACKFIT_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("LACKFIT_THREADS") or cores))


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(workers, thread_name_prefix="lackfit")


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy's BLAS must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    # The limit is the whole process's: the first thread in sets it, and the last one out lifts it.
    with _lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()


def cores_for(pieces: int, order: int) -> AbstractContextManager[None]:
    """Around work that is spread over pieces, with matrices of up to this order.

    After any threaded call, BLAS's idle threads spin for a while on the cores that the pieces need. NumPy and SciPy
    each bring a BLAS, and on matrices of middling size the two do little but wait for each other.
    """
    return _one_blas_thread() if pieces > 1 or 24 < order < 600 else nullcontext()


@contextmanager
def serial() -> Iterator[None]:
    """Keep all work inside on the calling thread, because the cores are already busy with work like it."""
    before, _local.serial = getattr(_local, "serial", False), True
    try:
        with _one_blas_thread():
            yield
    finally:
        _local.serial = before


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` on the pool. Results come in order, so sums over them do not depend on the number of threads."""
    _stop_if_abandoned()
    if len(items) < 2 or getattr(_local, "serial", False):
        return map(work, items)
    return _on_pool(work, items)


def _stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread. A long job on the pool, such as a refit, learns of it here."""
    if getattr(_local, "abandoned", None):
        raise CancelledError


def _on_pool(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    import numpy as np

    floating_point_errors = np.geterr()
    abandoned: list[bool] = []

    def run(item: Item) -> Result:
        _local.serial, _local.abandoned = True, abandoned
        with np.errstate(**floating_point_errors):
            return work(item)

    with _one_blas_thread():
        try:
            yield from _pool(thread_count(), os.getpid()).map(run, items)
        finally:
            abandoned.append(True)


def interruptibly(is_long: bool, work: Callable[..., Result], *arguments: Any) -> Result:
    """Compiled code never sees Ctrl-C. So a long call runs on a thread that can be abandoned, while this one waits."""
    if not is_long:
        return work(*arguments)
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True, name=_LONG_CALL).start()
    while not wait([outcome], 0.2).done:
        _stop_if_abandoned()
    return outcome.result()


def long_calls() -> list[threading.Thread]:
    """Those that `interruptibly` has left running."""
    return [thread for thread in threading.enumerate() if thread.name == _LONG_CALL]


@atexit.register
def _finish_long_calls() -> None:
    """OpenBLAS can hang for ever if it is unloaded in mid-call. A process that dies of Ctrl-C does not unload it."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in long_calls():
            thread.join()


def slices(count: int, size: int = 32_768) -> list[slice]:
    """Even pieces of `range(count)`, each small enough to stay in the processor's cache."""
    pieces = max(1, -(-count // size))
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
