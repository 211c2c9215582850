"""The tests of fit, by name, in the report's order."""

from collections.abc import Callable

from lackfit.checks.clustering import Clustering
from lackfit.checks.dispersion import Dispersion
from lackfit.checks.distribution import distribution_test
from lackfit.checks.neighbours import Spatial, Temporal
from lackfit.checks.outliers import Outliers
from lackfit.checks.random_normality import RandomNormality
from lackfit.checks.random_slope import RandomSlope
from lackfit.checks.spread import Spread
from lackfit.checks.subject import Subject
from lackfit.checks.test import Test
from lackfit.checks.trend import Trend
from lackfit.checks.zeros import Zeros

TESTS: dict[str, Callable[[Subject], Test]] = {
    "distribution": distribution_test,
    "dispersion": Dispersion,
    "zeros": Zeros,
    "outliers": Outliers,
    "trend": Trend,
    "spread": Spread,
    "random_slope": RandomSlope,
    "random_normality": RandomNormality,
    "clustering": Clustering,
    "temporal": Temporal,
    "spatial": Spatial,
}
