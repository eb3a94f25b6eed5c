"""Error rates of a verifier. A pair matches when its similarity is at least the threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fc_diffusers.checks import require_fraction

# With fewer false matches than this to count, an FMR cannot be told from 0 (the rule of three).
MIN_FALSE_MATCHES = 3
_CHUNK = 1 << 20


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

    def resolves(self, fmr: float) -> bool:
        return round(fmr * self.impostor_pairs, 6) >= MIN_FALSE_MATCHES

    def tmr_at_fmr(self, fmr: float) -> float | None:
        """The best true match rate of any threshold with at most this FMR, or None if too few pairs resolve it."""
        require_fraction(fmr=fmr)
        return 1 - float(self.fnmr[np.argmax(self.fmr <= fmr)]) if self.resolves(fmr) else None

    def threshold_at_fmr(self, fmr: float) -> float | None:
        """The similarity at which `tmr_at_fmr` is reached, or None if that is unresolved or accepts no genuine pair."""
        allowed = self.thresholds[self.fmr[1:-1:2] <= fmr]
        return float(allowed[0]) if self.resolves(fmr) and allowed.size else None


def crossing(fmr: np.ndarray, fnmr: np.ndarray) -> float:
    """Where a falling FMR meets a rising FNMR."""
    gap = fmr - fnmr
    after = int(np.argmax(gap <= 0))
    share = gap[after - 1] / (gap[after - 1] - gap[after])
    return float(fmr[after - 1] + share * (fmr[after] - fmr[after - 1]))


def _sorted_scores(scores: np.ndarray, name: str) -> np.ndarray:
    ordered = np.sort(scores)
    if np.isnan(ordered[-1]):  # NaN sorts last
        raise ValueError(f"the {name} scores contain NaN")
    return ordered


def verification_metrics(genuine: ArrayLike, impostor: ArrayLike) -> VerificationMetrics:
    """Exact rates from similarity scores; negate distances first.

    The curve turns only at genuine scores, so impostors are just counted against those, a cache-sized chunk at a time.
    """
    genuine, impostor = np.ravel(genuine), np.ravel(impostor)
    if not genuine.size:
        raise ValueError("there are no genuine pairs: some identity needs a photo on each side")
    if not impostor.size:
        raise ValueError("there are no impostor pairs: error rates need at least two identities")
    dtype = np.result_type(genuine, impostor, np.float32)
    thresholds, counts = np.unique(_sorted_scores(genuine.astype(dtype), "genuine"), return_counts=True)
    impostors_below = np.zeros((len(thresholds), 2), np.int64)
    for start in range(0, impostor.size, _CHUNK):
        chunk = _sorted_scores(impostor[start : start + _CHUNK].astype(dtype, copy=False), "impostor")
        impostors_below += np.stack(
            [chunk.searchsorted(thresholds, "left"), chunk.searchsorted(thresholds, "right")], 1
        )
    genuine_below = np.stack([counts.cumsum() - counts, counts.cumsum()], axis=1)
    fmr = (impostor.size - np.r_[0, impostors_below.ravel(), impostor.size]) / impostor.size
    fnmr = np.r_[0, genuine_below.ravel(), genuine.size] / genuine.size
    return VerificationMetrics(thresholds, fmr, fnmr, genuine.size, impostor.size)


def threshold_at_fmr(impostor: np.ndarray, fmr: float) -> float:
    """The lowest threshold that accepts at most this share of impostors."""
    rank = impostor.size - 1 - int(fmr * impostor.size)
    return float(np.nextafter(np.partition(impostor, rank)[rank], np.inf))
