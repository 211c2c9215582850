"""How often the first suggestion names the fault that was planted.

python benchmarks/suggestions.py [DATA_SETS] [SEED]
"""

import sys
import time
from collections import Counter

from scenarios import SCENARIOS, replicate

import lackfit as lf
from lackfit.checks import run_checks
from lackfit.remedies import suggest

TARGET = 0.7


def measure(name, count, seed):
    """The number of reports with a problem, the faults of their first suggestions, and the seconds that each took."""
    scenario, problems, firsts, seconds = SCENARIOS[name], 0, Counter(), 0.0
    for index in range(count):
        fit = lf.fit(scenario.formula, replicate(name, index, seed), family=scenario.family)
        results = run_checks(fit, seed=index)
        problems += any(finding.status == "problem" for finding in results.findings.values())
        started = time.perf_counter()
        firsts.update(suggestion.fault for suggestion in suggest(results)[:1])
        seconds += time.perf_counter() - started
    return problems, firsts, seconds / max(problems, 1)


def main(count=100, seed=0):
    print("| Scenario | Reports with a problem | With a suggestion | First names the fault | Otherwise | Seconds |")
    print("| --- | --- | --- | --- | --- | --- |")
    shares = []
    for name, scenario in SCENARIOS.items():
        if scenario.fault:
            problems, firsts, seconds = measure(name, count, seed)
            total = firsts.total()
            shares.append(firsts.pop(scenario.fault, 0) / max(total, 1))
            others = ", ".join(f"{fault} {number}" for fault, number in firsts.most_common())
            print(f"| `{name}` | {problems} | {total} | {shares[-1]:.0%} | {others} | {seconds:.2f} |", flush=True)
    return min(shares) < TARGET


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
