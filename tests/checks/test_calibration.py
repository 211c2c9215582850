"""A quick slice of benchmarks/calibration.py."""

import pytest
from calibration import highest_allowed, rates
from calibration_scenarios import SCENARIOS


@pytest.mark.parametrize("name", ["30 rows, Poisson GLM", "30 rows, Gaussian, 10 clusters", "5 clusters, binary"])
def test_a_right_model_alarms_no_more_than_chance(name):
    assert rates(name, 60).max() <= highest_allowed(60)


@pytest.mark.parametrize("name", [name for name, scenario in SCENARIOS.items() if scenario.fault])
def test_a_planted_fault_is_found_by_its_check(name):
    assert rates(name, 8)[SCENARIOS[name].fault] >= 0.5
