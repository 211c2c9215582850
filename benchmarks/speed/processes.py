"""What only whole processes show: start-up, and the growth of time and memory with the data.

python benchmarks/speed/processes.py [startup] [growth]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from statistics import median

CHECK = ["check", "cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", "--family", "binomial"]


def run_seconds(arguments, repeat=5, **environment):
    def run():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)

    return min(timeit.repeat(run, number=1, repeat=repeat))


def startup():
    baseline = run_seconds(["-c", "import statsmodels.api"])
    with tempfile.TemporaryDirectory() as empty_cache:
        times = {
            "`import statsmodels.api`": baseline,
            "`lackfit --help`": run_seconds(["-m", "lackfit", "--help"]),
            "`lackfit check` on cbpp, first run ever": run_seconds(
                ["-m", "lackfit", *CHECK], 1, NUMBA_CACHE_DIR=empty_cache
            ),
            "`lackfit check` on cbpp": run_seconds(["-m", "lackfit", *CHECK], NUMBA_CACHE_DIR=empty_cache),
        }
    print("| Process | Seconds | Against the import |\n| --- | --- | --- |")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.2f} | {seconds / baseline:.2f} |")


def one_fit(rows):
    """Seconds for a first fit and a second, cores kept busy, and the process's peak memory in GB."""
    import numpy as np
    import pandas as pd

    import lackfit as lf

    rng = np.random.default_rng(0)
    columns = {f"x{k}": rng.normal(size=rows) for k in range(5)} | {"g": rng.integers(rows // 100, size=rows)}
    columns["y"] = rng.poisson(np.exp(0.2 * columns["x0"] + 0.7 * rng.normal(size=rows // 100)[columns["g"]]))
    data, formula = pd.DataFrame(columns, copy=False), "y ~ x0 + x1 + x2 + x3 + x4 + (1 | g)"
    lf.fit(formula, data.head(50_000), family="poisson")

    def timed():
        start, cpu = time.perf_counter(), time.process_time()
        assert lf.fit(formula, data, family="poisson").converged
        seconds = time.perf_counter() - start
        return seconds, (time.process_time() - cpu) / seconds

    first, memory = timed()[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return first, *timed(), memory


def growth():
    """The median of five processes."""
    print("| Rows | Clusters | First fit, s | Second fit, s | Cores busy | Peak memory, GB |")
    print("| --- | --- | --- | --- | --- | --- |")
    for rows in (100_000, 1_000_000, 10_000_000):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            first, second, cores, memory = map(median, zip(*fresh.map(one_fit, [rows] * 5), strict=True))
        print(f"| {rows:,} | {rows // 100:,} | {first:.3g} | {second:.3g} | {cores:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["startup", "growth"]:
        {"startup": startup, "growth": growth}[part]()
