import os
import subprocess
import sys

import numba

from lackfit.cli import commands
from lackfit.cli.console import compilation_notice

COMMAND = [sys.executable, "-m", "lackfit"]


def test_help_imports_nothing_slow():
    words = [sys.executable, "-X", "importtime", *COMMAND[1:], "check", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "lackfit.cli.options" in done.stderr
    assert "numpy" not in done.stderr


def test_a_closed_pipe_is_no_error():
    words = [*COMMAND, "residuals", "toenail", "time ~ 1", "--family", "gaussian", "--kinds", "response"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert process.stderr.read().splitlines()[-1] == "Read 1,908 rows; used 1,908."
    assert process.returncode == 0


def test_standard_input_and_an_ascii_terminal():
    done = subprocess.run(
        [*COMMAND, "fit", "-", "y ~ g", "--family", "gaussian"],
        input="y,g\n1,a\n2,a\n3,é\n5,é\n".encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        check=True,
    )
    assert r"g[T.\xe9]" in done.stdout.decode("ascii")


def test_an_interruption_leaves_no_traceback(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "fit", interrupt)
    assert run("fit", "icu", "died ~ age", "--family", "binomial") == (130, "", "Interrupted.\n")


def test_an_interruption_inside_a_callback_from_c_stops_the_command():
    code = """
import ctypes, signal
from lackfit.cli.console import compilation_notice
with compilation_notice():
    ctypes.CFUNCTYPE(None)(lambda: signal.default_int_handler(signal.SIGINT, None))()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    with compilation_notice():
        double(1), double(1.0)
    assert capsys.readouterr().err.count("Compiling") == 1
    with compilation_notice():
        double(2)
    assert capsys.readouterr().err == ""


def test_an_interruption_does_not_wait_for_compiled_code():
    code = """
import os, signal, threading
from lackfit import cli, threads
from lackfit.cli import commands

def endless():
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
commands.run = lambda options: threads.interruptibly(True, endless)
raise SystemExit(cli.main(["fit", "icu", "died ~ age", "--family", "binomial"]))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")
