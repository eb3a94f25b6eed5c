"""The one-threshold protocol: a deployed verifier has one threshold, whoever comes and with whatever camera.

The threshold is the lowest that holds the FMR to 1% in every group of pairs. The FNMR there is what users meet.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fc_diffusers.data.people import COVER, People, Photos, is_condition
from fc_diffusers.verification.comparison import interval_over_seeds
from fc_diffusers.verification.pairs import ScoredPairs, measured_interval
from fc_diffusers.verification.protocol import require_pairs
from fc_diffusers.verification.rates import lowest_threshold, resolves

FMR = 0.01
ALL_PHOTOS = "all"
# A resampled threshold is among those that give some group one of these FMRs.
_CANDIDATE_FMRS = np.r_[0, np.geomspace(FMR / 30, 10 * FMR, 150)]

# For each name: photos, and conditions that select among them, or conditions alone.
type Groups = Mapping[str, Photos]


def load_groups(main: People, groups: Groups, cover: tuple[int, int] = COVER) -> dict[str, People]:
    """`main` comes first, under the name `ALL_PHOTOS`. A group that has only conditions is part of it."""
    loaded = {ALL_PHOTOS: main}
    for name, given in groups.items():
        if name in loaded:
            raise ValueError(f"the main photos are the group {name!r} already: give yours another name")
        parts = [*given] if isinstance(given, list | tuple) else [given]
        conditions = [
            each for each in parts if isinstance(each, str) and is_condition(each) and not Path(each).exists()
        ]
        sources = [each for each in parts if not (isinstance(each, str) and each in conditions)]
        if not parts:
            raise ValueError(f"the group {name!r} needs photos, or conditions such as camera=phone")
        if not sources and Path(name).is_dir():
            raise ValueError(f"{name} is a folder, and a group's name comes first, as in: mine {name}")
        loaded[name] = People.load(sources or main, conditions, cover)
        require_pairs(loaded[name], f"the group {name!r}", needs_mates=False)
    return loaded


@dataclass(frozen=True)
class OneThreshold:
    """A group need have no genuine pairs: strangers alone can raise the threshold."""

    groups: Mapping[str, ScoredPairs]

    @cached_property
    def own_thresholds(self) -> dict[str, float]:
        """What each group would need by itself."""
        return {name: lowest_threshold(pairs.scores[~pairs.genuine], FMR) for name, pairs in self.groups.items()}

    @property
    def threshold(self) -> float:
        return max(self.own_thresholds.values())

    @cached_property
    def resampled_fnmrs(self) -> dict[str, np.ndarray]:
        """Each resampling of the people finds its own threshold, since the threshold is uncertain too."""
        tails = [np.quantile(pairs.scores[~pairs.genuine], 1 - _CANDIDATE_FMRS) for pairs in self.groups.values()]
        candidates = np.unique(np.nextafter(np.concatenate(tails).astype(np.float32), np.inf))
        curves = {name: pairs.resampled_rates(candidates) for name, pairs in self.groups.items()}
        chosen = np.any([fmr > FMR for fmr, _ in curves.values()], axis=0).argmin(axis=1)
        return {name: fnmr[np.arange(len(chosen)), chosen] for name, (_, fnmr) in curves.items()}

    def summary(self, stored_threshold: float | None = None) -> dict[str, Any]:
        """`resolved` says whether a group has enough impostor pairs to place its threshold."""
        rows = {}
        for name, pairs in self.groups.items():
            genuine, impostors = int(pairs.genuine.sum()), int((~pairs.genuine).sum())
            rates = pairs.rates_at(self.threshold)
            rows[name] = {
                "genuine_pairs": genuine,
                "impostor_pairs": impostors,
                "resolved": resolves(impostors, FMR),
                "eer_percent": 100 * pairs.metrics.eer if genuine else None,
                "own_threshold": self.own_thresholds[name],
                "fmr_percent": rates["fmr_percent"],
                "fnmr_percent": rates["fnmr_percent"],
                "fnmr_interval_percent": measured_interval(self.resampled_fnmrs[name]) if genuine else None,
                "at_stored_threshold": None if stored_threshold is None else pairs.rates_at(stored_threshold),
            }
        return {"threshold": self.threshold, "fmr_limit_percent": 100 * FMR, "groups": rows}


def mean_over_seeds(runs: Sequence[OneThreshold]) -> dict[str, dict[str, Any]]:
    """For each group that has genuine pairs, its mean EER and FNMR. The interval covers both people and seeds."""
    rows = {}
    for name in (name for name, pairs in runs[0].groups.items() if pairs.genuine.any()):
        fnmrs = np.array([run.groups[name].rates_at(run.threshold)["fnmr_percent"] for run in runs])
        replicates = np.mean([run.resampled_fnmrs[name] for run in runs], axis=0)
        rows[name] = {
            "eer_percent": 100 * float(np.mean([run.groups[name].metrics.eer for run in runs])),
            "fnmr_percent": float(fnmrs.mean()),
            "fnmr_percent_by_seed": fnmrs.tolist(),
            "fnmr_interval_percent": interval_over_seeds(fnmrs / 100, replicates),
        }
    return rows
