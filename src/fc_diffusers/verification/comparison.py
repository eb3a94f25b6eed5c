"""Several systems, each trained with several seeds, against the first of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fc_diffusers.verification.pairs import ScoredPairs, interval_percent
from fc_diffusers.verification.rates import VerificationMetrics


class _System(NamedTuple):
    """One system's EERs.

    Attributes:
        eers: For each seed.
        replicates: The mean over seeds, for each resampling of the people.
    """

    eers: np.ndarray
    replicates: np.ndarray


def widened_interval(estimate: float, replicates: np.ndarray, by_seed: Sequence[tuple[float, int]]) -> list[float]:
    """The 95% interval of a sum or difference of means over seeds, in percent.

    Resampling three seeds would make them look far steadier than they are. So their variance is added to that of the
    people, and the interval is Student's, with Satterthwaite's degrees of freedom.

    Args:
        replicates: The estimate, for each resampling of the people.
        by_seed: For each term, the variance of its mean over seeds, and that variance's degrees of freedom.
    """
    low, high = np.array(interval_percent(replicates)) / 100
    seeds = sum(variance for variance, _ in by_seed)
    if seeds:
        freedom = (np.nanvar(replicates) + seeds) ** 2 / sum(variance**2 / count for variance, count in by_seed)
        sides = np.maximum([estimate - low, high - estimate], 0) / stats.norm.ppf(0.975)
        low, high = estimate + stats.t.ppf((0.025, 0.975), freedom) * np.sqrt(sides**2 + seeds)
    return [100 * float(low), 100 * float(high)]


def interval_over_seeds(rates: np.ndarray, replicates: np.ndarray) -> list[float]:
    """That of the mean of `rates`, one for each seed."""
    by_seed = [(rates.var(ddof=1) / len(rates), len(rates) - 1)] if len(rates) > 1 else []
    return np.clip(widened_interval(rates.mean(), replicates, by_seed), 0, 100).tolist()


@dataclass
class Comparison:
    """All runs must be scored on the same pairs. Only one run's scores are in memory at a time."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, list[VerificationMetrics]] = field(default_factory=dict)
    _systems: dict[str, _System] = field(default_factory=dict)

    def add(self, title: str, runs: Iterable[ScoredPairs], paired: bool = True, baseline: str | None = None) -> None:
        """A paired system's change is from `baseline`, or else from the first."""
        measured = [(run.summary(), run.resampled_eers, run.metrics) for run in runs]
        summaries, replicates, self.curves[title] = map(list, zip(*measured, strict=True))
        eers = np.array([each.eer for each in self.curves[title]])
        system = self._systems[title] = _System(eers, np.mean(replicates, axis=0))
        tmrs = [each["tmr_percent_at_fmr_percent"] for each in summaries]
        change = self.change(title, baseline or self.rows[0]["title"]) if self.rows and paired else None
        means = {fmr: None if tmrs[0][fmr] is None else float(np.mean([each[fmr] for each in tmrs])) for fmr in tmrs[0]}
        self.rows.append(
            summaries[0]
            | {
                "title": title,
                "eer_percent": 100 * float(eers.mean()),
                "eer_percent_by_seed": (100 * eers).tolist(),
                "eer_interval_percent": interval_over_seeds(eers, system.replicates),
                "eer_change_from_real_interval_points": change,
                "tmr_percent_at_fmr_percent": means,
                "tmr_interval_percent_at_fmr_percent": dict.fromkeys(means),  # the first seed's would mislead
            }
        )

    def change(self, title: str, baseline: str) -> list[float] | None:
        """The 95% interval of one system's EER less another's, in points, over seeds and over the same people.

        A system with one seed is taken to vary as the other does. If both have one, nothing tells a gain from the
        luck of a seed, and there is no interval.
        """
        ours, theirs = self._systems[title], self._systems[baseline]
        repeated = [each.eers for each in (ours, theirs) if len(each.eers) > 1]
        if not repeated:
            return None
        alone = 2 - len(repeated)
        by_seed = [(eers.var(ddof=1) * (1 / len(eers) + alone), len(eers) - 1) for eers in repeated]
        return widened_interval(ours.eers.mean() - theirs.eers.mean(), ours.replicates - theirs.replicates, by_seed)
