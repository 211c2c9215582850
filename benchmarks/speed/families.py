"""Times the families that only glmmTMB shares with lackfit, side by side, and prints a Markdown table.

python benchmarks/speed/families.py [--rows 644 100000] [NAME ...]
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import lackfit as lf

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from calibration_scenarios import Scenario  # noqa: E402

MODELS = {
    "nbinom1": ({"family": "nbinom1"}, {}),
    "betabinomial": ({"family": "betabinomial", "trials": 10}, {}),
    "beta": ({"family": "beta"}, {}),
    "tweedie": ({"family": "tweedie"}, {}),
    "truncated_poisson": ({"family": "truncated_poisson"}, {}),
    "truncated_nbinom2": ({"family": "truncated_nbinom2"}, {}),
    "zero-inflated poisson": ({"family": "poisson", "extra_zeros": 0.2}, {"zero_inflation": "~ x"}),
    "nbinom2, dispersion formula": ({"family": "nbinom2"}, {"dispersion": "~ x"}),
}


def race(name, rows, rscript):
    simulated, sides = MODELS[name]
    scenario = Scenario(rows=rows, clusters=max(23, rows // 50), sd=0.5, rich=True, **simulated)
    data = scenario.draw(np.random.default_rng(0))

    def ours():
        fit = lf.fit(scenario.formula, data, family=scenario.family, quadrature=1, **sides)
        return fit.se, fit.loglik

    loglik, seconds = ours()[1], min(timeit.repeat(ours, number=1, repeat=3))
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        model = [scenario.formula, scenario.family, sides.get("zero_inflation", "~ 0"), sides.get("dispersion", "~ 1")]
        command = [rscript, HERE / "families.R", path, *model, "3" if rows < 10_000 else "1"]
        theirs, their_loglik = map(float, subprocess.check_output(command, text=True).split())
    return (
        f"| {name} | {rows:,} | {seconds:.3g} | {theirs:.3g} | {theirs / seconds:.0f}x | {loglik - their_loglik:+.4f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=[644, 100_000])
    args = parser.parse_args()
    peers = Path(subprocess.check_output([HERE / "install_peers"], text=True).splitlines()[-1])
    print(
        "| Model | Rows | lackfit, s | glmmTMB, s | Ratio | Log-likelihood, ours less theirs |\n" + "| --- " * 6 + "|"
    )
    for rows in args.rows:
        for name in args.names or MODELS:
            print(race(name, rows, peers / "r/bin/Rscript"), flush=True)
