"""Results go to standard output, and everything else to standard error as plain lines."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from lackfit.errors import LackfitError, LackfitWarning
from lackfit.text import printable


def say(message: object) -> None:
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except BrokenPipeError:
        _discard(sys.stderr)


def interrupted() -> int:
    say("Interrupted.")
    return 130


@contextmanager
def output() -> Iterator[None]:
    """A reader that stops early, as `head` does, is no error and leaves the exit status as it was."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise LackfitError(f"Cannot write to standard output: {error.strerror or error}.") from error


def _discard(stream: TextIO) -> None:
    """Python flushes the stream again on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def plain_console() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        # These warnings are part of the result, so no setting of PYTHONWARNINGS may hide them.
        warnings.simplefilter("default", LackfitWarning)
        warnings.showwarning = lambda message, *_: say(f"warning: {message}")
        yield


@contextmanager
def compilation_notice() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):
        is_given = False

        def on_start(self, _: event.Event) -> None:
            if not self.is_given:
                self.is_given = True
                gc.freeze()  # Or the collector would walk all imported modules again and again.
                say("Compiling for this kind of model. That takes some seconds, and only the first time.")

        def on_end(self, _: event.Event) -> None:
            pass

    def on_lost_exception(lost: Any) -> None:
        """The compiler calls back into Python from C, which would swallow a Ctrl-C and carry on."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            os._exit(interrupted())
        usual(lost)

    usual, sys.unraisablehook = sys.unraisablehook, on_lost_exception
    try:
        with event.install_listener("numba:run_pass", Notice()):
            yield
    finally:
        sys.unraisablehook = usual
