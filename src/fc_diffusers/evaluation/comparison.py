"""Several systems, each trained with several seeds, against the first of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fc_diffusers.evaluation.pairs import ScoredPairs, interval_percent
from fc_diffusers.evaluation.rates import VerificationMetrics


@dataclass
class Comparison:
    """All runs must be scored on the same pairs. Only one run's scores are in memory at a time."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, list[VerificationMetrics]] = field(default_factory=dict)
    _replicates: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, title: str, runs: Iterable[ScoredPairs], paired: bool = True) -> None:
        measured = [(run.summary(), run.resampled_eers, run.metrics) for run in runs]
        summaries, replicates, self.curves[title] = map(list, zip(*measured, strict=True))
        self._replicates[title] = np.mean(replicates, axis=0)
        eers = [each["eer_percent"] for each in summaries]
        tmrs = [each["tmr_percent_at_fmr_percent"] for each in summaries]
        change = self.change(title, self.rows[0]["title"]) if self.rows and paired else None
        means = {fmr: None if tmrs[0][fmr] is None else float(np.mean([each[fmr] for each in tmrs])) for fmr in tmrs[0]}
        self.rows.append(
            summaries[0]
            | {
                "title": title,
                "eer_percent": float(np.mean(eers)),
                "eer_percent_by_seed": eers,
                "eer_interval_percent": interval_percent(self._replicates[title]),
                "eer_change_from_real_interval_points": change,
                "tmr_percent_at_fmr_percent": means,
            }
        )

    def change(self, title: str, baseline: str) -> list[float]:
        """The paired 95% interval of one system's EER less another's, in points."""
        return interval_percent(self._replicates[title] - self._replicates[baseline])
