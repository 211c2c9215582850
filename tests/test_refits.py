import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import lackfit as lf
from lackfit import refits
from lackfit.checks import run_checks
from lackfit.refits import Refits
from lackfit.remedies import suggest

HERDS = "cbind(incidence, size - incidence) ~ factor(period)"


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def everything(executor):
    data = lf.datasets.load("cbpp")
    plain, mixed = (lf.fit(formula, data, family="binomial") for formula in (HERDS, f"{HERDS} + (1 | herd)"))
    results = run_checks(mixed, seed=1, executor=executor)
    suggestions = suggest(run_checks(plain, cluster="herd"), executor=executor)
    return [
        mixed.confint(method="bootstrap", parameters="all", replicates=39, seed=2, executor=executor),
        mixed.confint(method="profile", parameters="all", executor=executor),
        mixed.by_cluster(refit=True, executor=executor),
        pd.DataFrame(lf.compare(plain, mixed, replicates=30, executor=executor)),
        pd.DataFrame([vars(finding) for finding in results.findings.values()]),
        pd.DataFrame([vars(suggestion) for suggestion in suggestions]),
    ]


@pytest.fixture(scope="module")
def threaded():
    return everything(None)


@pytest.mark.parametrize("kind", ["threads", "processes", "dask", "dask executor"])
def test_every_executor_gives_the_threaded_results(kind, threaded, request):
    with ThreadPoolExecutor(3) as threads:
        executor = (
            threads if kind == "threads" else request.getfixturevalue("pool" if kind == "processes" else "client")
        )
        found = everything(executor.get_executor() if kind == "dask executor" else executor)
    for table, expected in zip(found, threaded, strict=True):
        assert len(expected)
        pd.testing.assert_frame_equal(table, expected, rtol=1e-9, atol=0)


class Counted:
    """A job that counts how often it is pickled, and arrives as `abs`."""

    def __init__(self):
        self.sent = 0

    def __call__(self, item):
        return abs(item)

    def __reduce__(self):
        self.sent += 1
        return functools.partial, (abs,)


@pytest.mark.parametrize("kind", ["pool", "client"])
def test_the_design_is_sent_once(kind, request):
    job = Counted()
    runner = Refits(job, request.getfixturevalue(kind))
    assert [runner.map(range(-20, 0)) for _ in range(3)] == [list(range(20, 0, -1))] * 3
    assert job.sent == 1


class Recording:
    """An executor of one worker, which notes whether each task carried the design."""

    _max_workers = 1

    def __init__(self, threads):
        self.threads, self.carried = threads, []

    def submit(self, function, *arguments):
        self.carried.append(any(isinstance(argument, bytes) for argument in arguments))
        return self.threads.submit(function, *arguments)


def test_only_a_worker_without_the_design_is_sent_it_again():
    with ThreadPoolExecutor(1) as threads:
        executor = Recording(threads)
        runner = Refits(abs, executor)
        assert runner.map([-1]) + runner.map([-2]) == [1, 2]
        refits._kept.clear()
        assert runner.map([-3]) == [3]
    assert executor.carried == [True, False, False, True]


def test_bad_executors_and_jobs_are_refused(pool):
    with pytest.raises(lf.LackfitError, match="executor must be"):
        Refits(abs, 4)
    with pytest.raises(lf.LackfitError, match="cannot be sent"):
        Refits(lambda item: item, pool).map([1])
