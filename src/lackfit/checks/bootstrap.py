"""One set of replicates for all tests, enlarged only while an answer is in doubt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.clustering import Clustering
from lackfit.checks.scores import LEVEL, p_values
from lackfit.checks.sources import Drawn, Refitted, Source
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.test import Test
from lackfit.refits import Refits

# Replicates at first and at most, by the least number of rows. Each is one less than a multiple of 20, which makes
# the test by rank exact at 5%. Large data needs fewer, as its faults are either plain or negligible.
_REPLICATES = ((20_000, (39, 79)), (3_000, (99, 199)), (0, (199, 399)))
_FEWEST_REPLICATES = 19
_ROWS_IN_A_BATCH = 16_000
_MOST_IN_A_BATCH = 50
_SUSPECTED_CLUSTERING = 0.2
# Trial refits end when successes or failures lead by this many. Where 70% succeed, failures win once in 5,000.
_LEAD_TO_GO_ON, _LEAD_TO_GIVE_UP = 4, 10


class Outcome(NamedTuple):
    tables: dict[str, Floats]
    p_values: dict[str, tuple[float, float]]
    replicates: int
    failed: int
    allows_for_clusters: bool


@dataclass(frozen=True)
class _Job:
    source: Source
    tests: Mapping[str, Test]
    seed: int

    def __call__(self, numbers: range) -> dict[str, Floats]:
        with np.errstate(all="ignore"):
            batch = self.source.replicates(numbers, self.seed)
            return {} if batch is None else {name: test.statistics(batch) for name, test in self.tests.items()}


def calibrate(subject: Subject, tests: Mapping[str, Test], seed: int, executor: Any) -> Outcome:
    # Large data has so few replicates that a trial would cost more than it saves.
    if isinstance(subject.source, Refitted) and subject.size < _REPLICATES[0][0]:
        _try_refits(subject.source, seed)
    outcome = _run(subject, subject.source, tests, seed, executor)
    clustering, source = tests.get("clustering"), subject.source
    if not isinstance(clustering, Clustering) or not isinstance(source, Drawn) or len(tests) == 1:
        return outcome
    if outcome.p_values["clustering"][0] > _SUSPECTED_CLUSTERING:
        return outcome
    # Rows of one cluster are not independent evidence, so the other tests get replicates that are clustered too.
    clustered = replace(source, dependence=clustering.dependence(outcome.tables["clustering"]))
    others = _run(
        subject, clustered, {name: test for name, test in tests.items() if test is not clustering}, seed, executor
    )
    count = 1 + min(outcome.replicates, others.replicates)
    tables = {name: table[:count] for name, table in (outcome.tables | others.tables).items()}
    return Outcome(tables, _p_values(tests, tables), count - 1, outcome.failed + others.failed, True)


def _try_refits(source: Refitted, seed: int) -> None:
    """A refit that fails is far slower than one that works, so it pays to learn early that most will."""
    fitted = failed = 0
    attempts = source.attempts(seed)
    while fitted - failed < _LEAD_TO_GO_ON:
        if next(attempts)[1] is None:
            failed += 1
        else:
            fitted += 1
        if failed - fitted == _LEAD_TO_GIVE_UP:
            raise _too_few(source, fitted, fitted + failed)


def _too_few(source: Source, usable: int, tried: int) -> NotApplicable:
    if not isinstance(source, Refitted) or usable == tried:
        return NotApplicable(f"Only {usable} of {tried} replicates could be used, too few for a test.")
    reason = f"Only {usable} of {tried} responses simulated from the model could be refitted, too few for a test."
    likelihood = source.design.likelihood
    if likelihood.is_bounded:
        return NotApplicable(
            f"{reason} With the {likelihood.link.name} link, their best fits can lie at the edge of its range.",
            f"Try link={likelihood.family.scale!r}.",
        )
    return NotApplicable(reason, "The data may not support this many parameters; remove a term or a random slope.")


def _run(subject: Subject, source: Source, tests: Mapping[str, Test], seed: int, executor: Any) -> Outcome:
    refits = Refits(_Job(source, tests, seed), executor)
    step = int(np.clip(_ROWS_IN_A_BATCH // subject.size, 1, _MOST_IN_A_BATCH))
    parts = [{name: test.statistics(subject.observed) for name, test in tests.items()}]
    started = 0
    for wanted in next(counts for rows, counts in _REPLICATES if subject.size >= rows):
        wanted = int(min(wanted, source.most))
        batches = [range(start, min(start + step, wanted)) for start in range(started, wanted, step)]
        parts += [part for part in refits.map(batches, "Checking") if part]
        started = wanted
        tables = {name: np.vstack([part[name] for part in parts]) for name in tests}
        usable = np.all([np.isfinite(table).all(axis=1) for table in tables.values()], axis=0)
        if not usable[0]:
            raise NotApplicable("Some fitted values are too extreme to compute residuals from.")
        tables, count = {name: table[usable] for name, table in tables.items()}, int(usable.sum()) - 1
        if count < max(_FEWEST_REPLICATES, started / 2):
            raise _too_few(source, count, started)
        found = _p_values(tests, tables)
        if not _is_in_doubt(found, count):
            break
    return Outcome(tables, found, count, started - count, False)


def _p_values(tests: Mapping[str, Test], tables: Mapping[str, Floats]) -> dict[str, tuple[float, float]]:
    return p_values({name: test.scores(tables[name]) for name, test in tests.items()})


def _is_in_doubt(found: Mapping[str, tuple[float, float]], count: int) -> bool:
    """Whether the verdict is within about one and a half Monte Carlo errors of changing."""
    verdict = min(adjusted for _, adjusted in found.values())
    return abs(verdict - LEVEL) < min(1.5 * np.sqrt(LEVEL * (1 - LEVEL) / count), 0.03 if verdict < LEVEL else 1)
