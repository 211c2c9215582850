"""Long work can be abandoned."""

import threading
from concurrent.futures import CancelledError

import pytest

from lackfit.threads import each, interruptibly


def test_a_long_call_leaves_the_calling_thread_free():
    assert interruptibly(False, threading.current_thread) is threading.current_thread()
    assert interruptibly(True, threading.current_thread).daemon
    with pytest.raises(ZeroDivisionError):
        interruptibly(True, divmod, 1, 0)


def test_a_job_on_the_pool_stops_when_its_caller_is_interrupted(monkeypatch):
    monkeypatch.setenv("LACKFIT_THREADS", "2")
    started, stopped, never = threading.Event(), threading.Event(), threading.Event()

    def job(number):
        if number == 0:
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        try:
            interruptibly(True, never.wait, 60)
        except CancelledError:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        list(each(job, [0, 1]))
    assert stopped.wait(60)
    never.set()
    assert list(each(lambda number: list(each(abs, [number])), [-1, -2])) == [[1], [2]]
