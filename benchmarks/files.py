"""Time reading and writing a CSV file against plain pyarrow. The aim is a ratio of at most 2.

python benchmarks/files.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from lackfit.files import read_table, write_table


def best_seconds(action):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main(rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "y": rng.poisson(3, rows),
            "x": rng.normal(size=rows).round(6),
            "z": rng.normal(size=rows).round(6),
            "arm": pd.Categorical(rng.choice(["control", "low", "high"], rows)),
            "site": rng.integers(5000, size=rows),
        }
    )
    added = ["fitted", "response", "pearson", "deviance", "quantile", "leverage"]
    results = data.assign(**{name: rng.normal(size=rows) for name in added})
    arrow_results = pa.Table.from_pandas(results)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
        pyarrow.csv.write_csv(pa.Table.from_pandas(data), source)
        read = (
            best_seconds(lambda: read_table(source, needed=list(data), labels=["site"])),
            best_seconds(lambda: pyarrow.csv.read_csv(source)),
        )
        write = (
            best_seconds(lambda: write_table(results, target, source=source)),
            best_seconds(lambda: pyarrow.csv.write_csv(arrow_results, target)),
        )
    print(f"{rows:,} rows   lackfit  pyarrow  ratio")
    for name, (ours, theirs) in {"read": read, "write": write, "both": np.add(read, write)}.items():
        print(f"{name:14} {ours:7.2f} s {theirs:6.2f} s {ours / theirs:6.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
