"""Scored pairs of photos, and how sure their EER is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from fc_diffusers.verification.rates import VerificationMetrics, crossing, verification_metrics

REPORTED_FMRS = (0.01, 0.001, 0.0001)
_REPLICATES, _THRESHOLDS = 500, 400


@dataclass(frozen=True)
class ScoredPairs:
    """The scores of a test, with what is known of each pair.

    Attributes:
        scores: Similarities.
        genuine: Which pairs show one person.
        people: If known, each pair's two people as numbers from 0, shape (2, pairs).
        rows: If known, the rows of each pair's probe and gallery photo in their table, shape (2, pairs).
    """

    scores: np.ndarray
    genuine: np.ndarray
    people: np.ndarray | None = None
    rows: np.ndarray | None = None

    @cached_property
    def metrics(self) -> VerificationMetrics:
        return verification_metrics(self.scores[self.genuine], self.scores[~self.genuine])

    @cached_property
    def _resampled_curves(self) -> tuple[np.ndarray, np.ndarray]:
        exact = self.metrics.thresholds
        chosen = exact[np.unique(np.linspace(0, len(exact) - 1, _THRESHOLDS).round().astype(int))]
        return self.resampled_rates(np.stack([chosen, np.nextafter(chosen, np.inf)], axis=1).ravel())

    def resampled_rates(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """FMRs and FNMRs of people drawn with replacement, a row for each replicate: accepting everything, then at each
        of these ascending thresholds, then rejecting everything. A replicate that lacks one kind of pair has NaN.

        Pairs share people, so resampling pairs would be far too sure. Every system scored on the same people gets the
        same draws, so differences between systems are paired.
        """
        if self.people is None:
            raise ValueError("an interval needs to know each pair's identities")
        count = int(self.people.max()) + 1
        draws = resample_people(count).T.astype(np.float32)
        bins, size = edges.searchsorted(self.scores, "right"), len(edges) + 1

        def tally(rows: np.ndarray, columns: np.ndarray, height: int) -> Any:
            return coo_array((np.ones(len(rows), np.float32), (rows, columns)), (height, count)).tocsr()

        genuine = tally(bins[self.genuine], self.people[0, self.genuine], size) @ draws
        first, second = self.people[:, ~self.genuine]
        by_first = tally(bins[~self.genuine] * count + first, second, size * count)
        impostor = np.concatenate(
            [
                np.einsum("bpr,pr->br", (by_first @ part).reshape(size, count, -1), part)
                for part in np.array_split(draws, 10, axis=1)
            ],
            axis=1,
        )
        below = [np.pad(counts.T.cumsum(axis=1, dtype=float), ((0, 0), (1, 0))) for counts in (impostor, genuine)]
        with np.errstate(invalid="ignore"):
            return 1 - below[0] / below[0][:, -1:], below[1] / below[1][:, -1:]

    def _resampled(self, measure: Callable[[np.ndarray, np.ndarray], float]) -> np.ndarray:
        curves = zip(*self._resampled_curves, strict=True)
        return np.array([np.nan if np.isnan(fmr[0] + fnmr[0]) else measure(fmr, fnmr) for fmr, fnmr in curves])

    @cached_property
    def resampled_eers(self) -> np.ndarray:
        return self._resampled(crossing)

    def resampled_tmrs(self, at_fmr: float) -> np.ndarray:
        return self._resampled(lambda fmr, fnmr: 1 - fnmr[np.argmax(fmr <= at_fmr)])

    def select(self, kept: np.ndarray) -> ScoredPairs:
        people, rows = (None if each is None else each[:, kept] for each in (self.people, self.rows))
        return ScoredPairs(self.scores[kept], self.genuine[kept], people, rows)

    def rates_at(self, threshold: float) -> dict[str, Any]:
        """A rate that has no pairs is None."""
        accepted, sides = self.scores >= threshold, {"fmr_percent": ~self.genuine, "fnmr_percent": self.genuine}
        wrong = accepted != self.genuine
        rates = {name: 100 * float(wrong[side].mean()) if side.any() else None for name, side in sides.items()}
        counts = {"false_matches": int((wrong & accepted).sum()), "false_non_matches": int((wrong & ~accepted).sum())}
        return {"threshold": threshold, **rates, **counts}

    def summary(self) -> dict[str, Any]:
        """Every rate names its unit. One that the pairs cannot resolve is None."""
        tmrs = {f"{100 * fmr:g}": self.metrics.tmr_at_fmr(fmr) for fmr in REPORTED_FMRS}
        # One person cannot be resampled.
        resamples = self.people is not None and np.ptp(self.people[0, self.genuine]) > 0
        return {
            "genuine_pairs": self.metrics.genuine_pairs,
            "impostor_pairs": self.metrics.impostor_pairs,
            "eer_percent": 100 * self.metrics.eer,
            "eer_interval_percent": measured_interval(self.resampled_eers) if resamples else None,
            "tmr_percent_at_fmr_percent": {fmr: None if tmr is None else 100 * tmr for fmr, tmr in tmrs.items()},
            "tmr_interval_percent_at_fmr_percent": {
                name: measured_interval(self.resampled_tmrs(fmr)) if resamples and tmrs[name] is not None else None
                for name, fmr in zip(tmrs, REPORTED_FMRS, strict=True)
            },
        }


def resample_people(count: int) -> np.ndarray:
    """How often each person is drawn, in each replicate: (replicates, count). The same every time."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _REPLICATES)


def interval_percent(replicates: np.ndarray) -> list[float]:
    """The central 95%."""
    return (100 * np.nanquantile(replicates, (0.025, 0.975))).tolist()


def measured_interval(replicates: np.ndarray) -> list[float] | None:
    """None if resampling shows no spread, as when there were no errors. That is too little data, not certainty."""
    low, high = interval_percent(replicates)
    return [low, high] if high > low else None
