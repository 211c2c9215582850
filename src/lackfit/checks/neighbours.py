"""Correlation between residuals that are neighbours in time or in space."""

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.batch import Batch
from lackfit.checks.scores import mostly_upper, normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import as_codes, group_sums, row_dot
from lackfit.checks.test import NEGLIGIBLE_SHARE, Description, Test, departure
from lackfit.frames import Factor, patterns

_FEWEST_PAIRS = 5
_NEAREST = 8


class _Neighbours(Test):
    """Moran's I over weighted pairs of cells. Rows at one time or place are summed into one cell."""

    between: tuple[str, ...]
    remedy: str
    group: str | None = None

    def __init__(self, cells: Integers, first: Integers, second: Integers, weights: Floats) -> None:
        from scipy import sparse

        self.cells, self.root_sizes = as_codes(cells), np.sqrt(np.bincount(cells))
        self.pairs = sparse.csr_array((weights / weights.sum(), (first, second)), (self.root_sizes.size,) * 2)

    def statistics(self, batch: Batch) -> Floats:
        values = group_sums(self.cells, self.root_sizes.size, batch.pearson) / self.root_sizes
        return self._mean_products(values) * values.shape[1] / (row_dot(values, values) + 1e-300)[:, None]

    def _mean_products(self, values: Floats) -> Floats:
        """A column for each kind of neighbour in `between`."""
        return row_dot(values, (self.pairs @ values.T).T)[:, None]

    def scores(self, table: Floats) -> Floats:
        return mostly_upper(normal_scores(table)).max(axis=1)

    def describe(self, subject: Subject, table: Floats) -> Description:
        chosen = int(mostly_upper(normal_scores(table))[0].argmax())
        correlations = np.clip(departure(table), -1, 1)
        size = f"Residuals {self.between[chosen]} have a correlation of {correlations[chosen]:.3f}"
        is_small = bool(np.abs(correlations).max() < NEGLIGIBLE_SHARE)
        return Description(float(correlations[chosen]), size, is_small, self.remedy, where={"group": self.group})


class Temporal(_Neighbours):
    remedy = (
        "Standard errors are unreliable. Add a smooth term or a random slope for time, a random intercept for each "
        "period, or the previous response as a predictor."
    )

    def __init__(self, subject: Subject) -> None:
        if subject.time is None:
            raise NotApplicable("No time was given.", "To test along one, name it with time=.")
        # Series are the declared clusters, or else the model's finest ones that span several times.
        groups = sorted(subject.sample.groups.items(), key=lambda item: -len(item[1].levels))
        choices = groups if subject.cluster is None else [(subject.cluster_name, subject.cluster)]
        for name, series in [*choices, (None, Factor(np.zeros(subject.size, np.int32), (0,)))]:
            cells = patterns([series, subject.time], subject.size)
            owners, times = np.empty(cells.max() + 1, int), np.empty(cells.max() + 1)
            owners[cells], times[cells] = series.codes, subject.time
            first = np.flatnonzero(owners[1:] == owners[:-1])
            if first.size >= max(_FEWEST_PAIRS, times.size / 4):
                gaps = times[first + 1] - times[first]
                self.group, self.between = name, ("at successive times" + (f" within {name}" if name else ""),)
                # A pair counts for less as its gap grows beyond the usual one.
                super().__init__(cells, first, first + 1, np.exp(-np.maximum(gaps / np.median(gaps) - 1, 0) / 2))
                return
        raise NotApplicable(f"There are fewer than {_FEWEST_PAIRS + 1} distinct times.")


class Spatial(_Neighbours):
    """Nearest neighbours show a short range of dependence, and regions a long one."""

    between = ("at neighbouring places", "in one region")
    remedy = (
        "Standard errors are unreliable. Add a missing spatial predictor, smooth terms in the coordinates, or a "
        "random intercept for blocks of places."
    )

    def __init__(self, subject: Subject) -> None:
        if subject.coords is None:
            raise NotApplicable("No places were given.", "To test over them, name them with coords=.")
        from scipy.spatial import KDTree

        cells = patterns(subject.coords.T, subject.size)
        places = np.empty((cells.max() + 1, subject.coords.shape[1]))
        places[cells] = subject.coords
        if len(places) <= _FEWEST_PAIRS:
            raise NotApplicable(f"There are fewer than {_FEWEST_PAIRS + 1} distinct places.")
        count = min(_NEAREST, len(places) // 3)
        distances, nearest = (found[:, 1:] for found in KDTree(places).query(places, count + 1))
        weights = np.exp(-distances / np.median(distances))
        super().__init__(cells, np.repeat(np.arange(len(places)), count), nearest.ravel(), weights.ravel())
        # About √places regions, each cut from the last along the next coordinate.
        self.regions = np.zeros(len(places), np.uint32)
        cuts = max(2, round(len(places) ** (0.5 / places.shape[1])))
        for coordinate in places.T:
            order, sizes = np.lexsort((coordinate, self.regions)), np.bincount(self.regions)
            owners = self.regions[order]
            ranks = np.arange(len(places)) - (np.cumsum(sizes) - sizes)[owners]
            self.regions[order] = owners * cuts + ranks * cuts // sizes[owners]

    def _mean_products(self, values: Floats) -> Floats:
        sizes = np.bincount(self.regions)
        sums = group_sums(self.regions, sizes.size, values)
        in_regions = (row_dot(sums, sums) - row_dot(values, values)) / max(sizes @ (sizes - 1), 1)
        return np.column_stack([super()._mean_products(values), in_regions])
