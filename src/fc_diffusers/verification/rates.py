"""Error rates of a verifier. A pair matches when its similarity is at least the threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fc_diffusers.runtime.checks import require_fraction

# With fewer false matches than this to count, an FMR cannot be told from 0 (the rule of three).
MIN_FALSE_MATCHES = 3
_CHUNK = 1 << 19
# Keeps the grid of cells within what float32 can compute.
_FAR = 1e15


@dataclass(frozen=True)
class VerificationMetrics:
    """Rates are fractions.

    Attributes:
        thresholds: The distinct genuine scores, ascending.
        fmr, fnmr: The corners of the exact DET curve: accepting everything, then at and just above each threshold,
            then rejecting everything. Between corners the curve is straight, which is how ties count.
    """

    thresholds: np.ndarray
    fmr: np.ndarray
    fnmr: np.ndarray
    genuine_pairs: int
    impostor_pairs: int

    @property
    def eer(self) -> float:
        return crossing(self.fmr, self.fnmr)

    def tmr_at_fmr(self, fmr: float) -> float | None:
        """The best true match rate of any threshold with at most this FMR, or None if too few pairs resolve it."""
        require_fraction(fmr=fmr)
        return 1 - float(self.fnmr[np.argmax(self.fmr <= fmr)]) if resolves(self.impostor_pairs, fmr) else None

    def threshold_at_fmr(self, fmr: float) -> float | None:
        """The similarity at which `tmr_at_fmr` is reached, or None if that is unresolved or accepts no genuine pair."""
        allowed = self.thresholds[self.fmr[1:-1:2] <= fmr]
        return float(allowed[0]) if resolves(self.impostor_pairs, fmr) and allowed.size else None


def resolves(impostor_pairs: int, fmr: float) -> bool:
    """Whether so many pairs can show this FMR."""
    return round(fmr * impostor_pairs, 6) >= MIN_FALSE_MATCHES


def crossing(fmr: np.ndarray, fnmr: np.ndarray) -> float:
    """Where a falling FMR meets a rising FNMR."""
    gap = fmr - fnmr
    after = int(np.argmax(gap <= 0))
    share = gap[after - 1] / (gap[after - 1] - gap[after])
    return float(fmr[after - 1] + share * (fmr[after] - fmr[after - 1]))


def _refuse_nan(scores: np.ndarray, name: str) -> np.ndarray:
    if np.isnan(scores.max()):
        raise ValueError(f"the {name} scores contain NaN")
    return scores


def _count_below(impostor: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How many scores lie below each threshold, and how many at or below it: (thresholds, 2).

    Scores are tallied in a fine grid of cells. Only the few that share a cell with a threshold need sorting.
    """
    first, last = thresholds[[0, -1]].clip(-_FAR, _FAR).tolist()
    margin = max((last - first) / 64, 1 / _FAR)
    low, high = first - margin, last + margin
    scale = min(32 * len(thresholds), _CHUNK) / (last - first + 2 * margin)

    def cells(scores: np.ndarray) -> np.ndarray:
        return ((scores.clip(low, high) - low) * scale).astype(np.intp)

    own_cells, size = cells(thresholds), int(cells(np.array([np.inf], thresholds.dtype))[0]) + 1
    shared = np.bincount(own_cells, minlength=size) > 0
    tally, below = np.zeros(size, np.int64), np.zeros((len(thresholds), 2), np.int64)
    for start in range(0, impostor.size, _CHUNK):
        chunk = _refuse_nan(impostor[start : start + _CHUNK].astype(thresholds.dtype, copy=False), "impostor")
        places = cells(chunk)
        tally += np.bincount(places, minlength=size)
        close = np.sort(chunk[shared.take(places)])
        below += np.stack([close.searchsorted(thresholds, "left"), close.searchsorted(thresholds, "right")], axis=1)
    return below + np.where(shared, 0, tally).cumsum()[own_cells, None]


def verification_metrics(genuine: ArrayLike, impostor: ArrayLike) -> VerificationMetrics:
    """Exact rates from similarity scores; negate distances first.

    The curve turns only at genuine scores, so impostors are just counted against those.
    """
    genuine, impostor = np.ravel(genuine), np.ravel(impostor)
    if not genuine.size:
        raise ValueError("there are no genuine pairs: some identity needs a photo on each side")
    if not impostor.size:
        raise ValueError("there are no impostor pairs: error rates need at least two identities")
    dtype = np.result_type(genuine, impostor, np.float32)
    thresholds, counts = np.unique(_refuse_nan(genuine.astype(dtype), "genuine"), return_counts=True)
    impostors_below = _count_below(impostor, thresholds)
    genuine_below = np.stack([counts.cumsum() - counts, counts.cumsum()], axis=1)
    fmr = (impostor.size - np.r_[0, impostors_below.ravel(), impostor.size]) / impostor.size
    fnmr = np.r_[0, genuine_below.ravel(), genuine.size] / genuine.size
    return VerificationMetrics(thresholds, fmr, fnmr, genuine.size, impostor.size)


def lowest_threshold(impostor: np.ndarray, fmr: float) -> float:
    """The lowest threshold that accepts at most this share of impostors."""
    rank = impostor.size - 1 - int(fmr * impostor.size)
    return float(np.nextafter(np.partition(impostor, rank)[rank], np.inf))
