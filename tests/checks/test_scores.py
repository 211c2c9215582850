import numpy as np
import pytest
from scipy import stats

from lackfit.checks.scores import SMALLEST_P, joint_scores, normal_scores, p_values


def test_normal_scores_follow_the_leave_one_out_t_test():
    table = np.random.default_rng(0).normal(size=(60, 1))
    table[0] = 3.2
    t = (table[0, 0] - table[1:].mean()) / (table[1:].std(ddof=1) * np.sqrt(1 + 1 / 59))
    assert normal_scores(table)[0, 0] == pytest.approx(stats.norm.isf(stats.t.sf(t, 58)), abs=0.005)


def test_joint_scores_follow_hotellings_test():
    table = np.random.default_rng(1).normal(size=(100, 3)) @ np.array([[1, 0.5, 0], [0, 2, 1], [0, 0, 30]])
    table[0] = [2.5, -2, 10]
    gap = table[0] - table[1:].mean(axis=0)
    t_square = gap @ np.linalg.solve(np.cov(table[1:].T), gap) / (1 + 1 / 99)
    p_value = stats.f.sf(t_square * 96 / (98 * 3), 3, 96)
    assert joint_scores(table)[0] == pytest.approx(stats.norm.isf(p_value), abs=0.05)


def test_every_row_is_treated_alike_so_exactly_five_percent_alarm():
    rng = np.random.default_rng(2)
    tables = {
        "skewed": rng.lognormal(size=(200, 2)),
        "heavy": rng.standard_cauchy((200, 3)),
        "plain": rng.normal(size=(200, 1)),
    }
    found = [
        p_values({name: joint_scores(np.roll(table, -k, axis=0)) for name, table in tables.items()}) for k in range(200)
    ]
    for name in tables:
        assert sum(each[name][0] <= 0.05 for each in found) == 10
    assert sum(min(adjusted for _, adjusted in each.values()) <= 0.05 for each in found) == 10


def test_a_statistic_that_never_varies_is_not_significant():
    assert p_values({"flat": normal_scores(np.full(200, 0.1) + 1e-17 * np.arange(200))})["flat"] == (1, 1)


def test_a_plain_fault_gets_the_smallest_p_value_and_does_not_hide_another():
    rng = np.random.default_rng(3)
    scores = {name: np.append(first, rng.normal(size=199)) for name, first in {"a": 30, "b": 3.3, "c": 0}.items()}
    found = p_values(scores)
    assert found["a"] == (SMALLEST_P, SMALLEST_P)
    assert found["b"][1] <= 0.05 < found["c"][0]
