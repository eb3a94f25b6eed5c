"""From scores to a verdict that poor photos cannot fool.

Blur, noise or a frame makes any two photos alike. A flipped photo keeps all of those, and its creases and pores are in
other places, so it stands in for a stranger's photo of just the same quality. What it scores is the level of *chance*.
"""

from typing import Any, NamedTuple

import numpy as np

from fc_diffusers.verification.inspection import Flaws

# For a verifier that has no `chance_margin`, as a share of its threshold: what the bundled local ones need.
_USUAL_MARGIN = 0.22


class _Outcome(NamedTuple):
    match: bool
    similarity: float
    threshold: float
    threshold_fmr_percent: float
    notices: list[str]


class Verdict(_Outcome):
    """What `verify` found. Beside its fields, it has `crops`: the two foreheads as they were compared."""

    crops: tuple[np.ndarray, ...] = ()

    def __bool__(self) -> bool:
        """As a tuple it would be true for strangers too."""
        return self.match

    def __str__(self) -> str:
        verdict = (
            f"{'match' if self.match else 'no match'}: similarity {self.similarity:.3f}, "
            f"threshold {self.threshold:.3f} (FMR {self.threshold_fmr_percent:.3g}% on validation people)"
        )
        return "; ".join([verdict, *self.notices])


def level_of_chance(decoys: np.ndarray) -> np.ndarray:
    """From the scores of three flips, (3, ...). The mean is the steadier; the highest sees what only one flip keeps."""
    return (decoys.mean(axis=0) + decoys.max(axis=0)) / 2


def require_threshold(config: Any) -> float:
    if config.threshold is None:
        raise ValueError("this verifier has no threshold: `compare` gives its scores, and training calibrates one")
    return config.threshold


def decide(config: Any, similarity: float, chance: float, first: Flaws, second: Flaws) -> Verdict:
    """`config` is the verifier's."""
    threshold, pair = require_threshold(config), {"first": first, "second": second}
    notices = [f"the {which} photo's border was left out" for which, flaws in pair.items() if flaws.had_border]
    margin = config.chance_margin or _USUAL_MARGIN * abs(threshold)
    # One good photo keeps strangers apart, unless the pair shares a fault that `judge_photo` does not know.
    is_poor = (first.is_poor and second.is_poor) or first.is_noisy or second.is_noisy or bool(notices)
    if (is_poor or chance >= threshold + margin) and threshold <= similarity < chance + margin:
        threshold = chance + margin
        notices.append("the threshold was raised, as strangers' photos of this quality score as high")
    return Verdict(similarity >= threshold, similarity, threshold, 100 * config.threshold_fmr, notices)
