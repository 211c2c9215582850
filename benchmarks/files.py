"""Time what `lackfit residuals` spends on reading and writing a CSV file, against pyarrow on the same files.

    python benchmarks/files.py [--rows N] [--runs N] [--shapes NAME ...]

Every run is a fresh process, and each figure is the least of the runs. lackfit's include all that it imports in order
to read and write. pyarrow's include no import. The aim is a ratio of at most 2 for the two steps together.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NUMBERS, LABELS = "y ~ x + z + u + v", "y ~ x + z + arm + region"
# The formula, the number of columns that it does not use, and how pandas writes the file.
SHAPES = {
    "numbers": (NUMBERS, 0, {}),
    "labels": (LABELS, 0, {}),
    "quoted": (LABELS, 0, {"quoting": 1, "lineterminator": "\r\n"}),
    "wide": (LABELS, 25, {}),
    "semicolons": (LABELS, 0, {"sep": ";", "decimal": ","}),
}


def make_file(shape, rows, path):
    import numpy as np
    import pandas as pd

    formula, unused, style = SHAPES[shape]
    rng = np.random.default_rng(0)
    makers = {
        "y": lambda: rng.poisson(3, rows),
        "arm": lambda: rng.choice(["control", "low dose", "high dose"], rows),
        "region": lambda: rng.choice(["Bern", "Genève", "Ticino", "Zürich"], rows),
        "x": lambda: rng.normal(size=rows).round(6),
    }
    columns = {name: makers.get(name, makers["x"])() for name in formula.split()[::2]}
    columns |= {f"other{k}": list(makers.values())[k % len(makers)]() for k in range(unused)}
    pd.DataFrame(columns).to_csv(path, index=False, **style)


def timed(step, seconds):
    def run(*arguments, **options):
        wall, cpu = time.perf_counter(), time.process_time()
        result = step(*arguments, **options)
        seconds.append([time.perf_counter() - wall, time.process_time() - cpu])
        return result

    return run


def run_lackfit(shape, source, target):
    from lackfit.cli import commands, main

    seconds = []
    commands.read_data, commands.write_table = timed(commands.read_data, seconds), timed(commands.write_table, seconds)
    if main(["residuals", source, SHAPES[shape][0], "--family", "poisson", "-o", target]):
        sys.exit(1)
    return seconds


def run_pyarrow(shape, source, target):
    from pyarrow import csv

    style, seconds = SHAPES[shape][2], []
    timed(csv.read_csv, seconds)(
        source,
        parse_options=csv.ParseOptions(delimiter=style.get("sep", ",")),
        convert_options=csv.ConvertOptions(decimal_point=style.get("decimal", ".")),
    )
    results = csv.read_csv(target)
    Path(target).unlink()
    timed(csv.write_csv, seconds)(results, target)
    return seconds


RUNNERS = {"lackfit": run_lackfit, "pyarrow": run_pyarrow}


def in_fresh_process(*words):
    done = subprocess.run([sys.executable, __file__, "--child", *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def compare(shape, rows, runs):
    import numpy as np

    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
        make_file(shape, rows, source)
        for _ in range(runs):
            target.unlink(missing_ok=True)
            seconds.append([in_fresh_process(runner, shape, source, target) for runner in RUNNERS])
    ours, theirs = np.min(seconds, axis=0)  # each is step × clock
    wall, cpu = ours.sum(axis=0) / theirs.sum(axis=0)
    cells = " | ".join(f"{ours[step, 0]:.2f} s | {theirs[step, 0]:.2f} s" for step in range(2))
    print(f"| {shape} | {cells} | {wall:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(RUNNERS[options.child[0]](*options.child[1:])))
    else:
        print("| File | Read | pyarrow | Write | pyarrow | Ratio of both | In CPU time |\n" + "| --- " * 7 + "|")
        for name in options.shapes:
            compare(name, options.rows, options.runs)
