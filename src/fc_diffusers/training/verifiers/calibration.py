"""Setting a verifier's threshold from validation people."""

import cv2
import numpy as np

from fc_diffusers.data.people import People
from fc_diffusers.imaging.faults import by_phone
from fc_diffusers.runtime.seeds import at_most, derive_rng
from fc_diffusers.training.verifiers.cohorts import creased_strangers
from fc_diffusers.verification.one_threshold import FMR
from fc_diffusers.verification.pairs import ScoredPairs
from fc_diffusers.verification.protocol import score_people
from fc_diffusers.verification.rates import MIN_FALSE_MATCHES, lowest_threshold
from fc_diffusers.verification.verifier import ForeheadVerifier

_MOST_FOR_CHANCE, _SHAKE = 200, 0.06
# By this much a score may differ on another machine, which must not let the next impostor in.
_ROUNDING = 1e-5


def calibrate(verifier: ForeheadVerifier, people: People, scored: ScoredPairs) -> dict[str, float]:
    """Set the threshold and the margin over chance for 1% FMR, or the lowest that these people's pairs resolve.

    With a cohort, one threshold can serve harder pairs too, and it must. Returns what each kind of pair needs.
    """
    impostors = {"clean": scored.scores[~scored.genuine]}
    fmr = min(max(FMR, MIN_FALSE_MATCHES / len(impostors["clean"])), 0.5)
    if verifier.cohort is not None:
        impostors |= {"phone": _impostors_by_phone(verifier, people), "creased": _creased_impostors(verifier)}
    thresholds = {kind: lowest_threshold(scores, fmr) + _ROUNDING for kind, scores in impostors.items()}

    sample = people.select(at_most(_MOST_FOR_CHANCE, len(people)))
    samples = [sample, sample.map(lambda image: _shaken(verifier.standardize(image)))] if verifier.cohort else [sample]
    margin = max(_margin_over_chance(verifier, each, fmr) for each in samples) if len(sample.roster) > 1 else None
    verifier.register_to_config(threshold=max(thresholds.values()), threshold_fmr=fmr, chance_margin=margin)
    return thresholds


def _shaken(image: np.ndarray) -> np.ndarray:
    """Blur leaves fewer details to agree on, so strangers stray further above their level of chance."""
    return cv2.blur(image, (round(_SHAKE * image.shape[1]), 1))


def _margin_over_chance(verifier: ForeheadVerifier, people: People, fmr: float) -> float:
    scores, chance = verifier.scores_and_chance(people.images)
    return lowest_threshold((scores - chance)[people.labels[:, None] < people.labels], fmr)


def _impostors_by_phone(verifier: ForeheadVerifier, people: People) -> np.ndarray:
    """Each pair's probe is spoilt."""
    rng = derive_rng("calibration")
    scored = score_people(
        lambda probes, gallery: verifier.compare(
            [by_phone(verifier.standardize(each), rng, 0.7) for each in probes], gallery
        ),
        people,
    )
    return scored.scores[~scored.genuine]


def _creased_impostors(verifier: ForeheadVerifier) -> np.ndarray:
    templates = verifier.encode(creased_strangers())
    return verifier.match(templates, templates)[np.triu_indices(len(templates), 1)]
