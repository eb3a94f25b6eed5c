"""The identity audit: are a set's people distinct from each other, new, and of plausible skin?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cv2
import datasets
import numpy as np
from tqdm import tqdm

from fc_diffusers.creases.edges import resize
from fc_diffusers.data.foreheads import iter_pixels
from fc_diffusers.data.people import People
from fc_diffusers.evaluation.copying import SAME_PHOTO, patch_likeness, photo_likeness, signatures
from fc_diffusers.evaluation.mates import rows_by_identity
from fc_diffusers.evaluation.protocol import score_people
from fc_diffusers.evaluation.sampling import at_most
from fc_diffusers.models.verifier import ForeheadVerifier

_MOST_SEARCHED, _MOST_REAL = 256, 600
# Hue in CIELAB degrees, and chroma, that skin under white light keeps to with room to spare.
_SKIN_HUE, _SKIN_CHROMA = (15, 85), (5, 55)

# Values of one measure, for `synthetic` and `real`.
Samples = dict[str, np.ndarray]


@dataclass(frozen=True)
class Audit:
    """Attributes:
    samples: For each measure, all of its values, from which the plots are drawn.
    copied_rows: The set's rows that are training photos.
    """

    samples: dict[str, Samples]
    copied_rows: list[int]
    threshold: float
    real_is_unseen: bool

    def summary(self) -> dict[str, Any]:
        """Plain values. A figure that needs mates, and has none, is None."""

        def each(measure: str, figure: Any) -> dict[str, Any]:
            return {side: figure(values) if len(values) else None for side, values in self.samples[measure].items()}

        def spread(values: np.ndarray) -> list[float]:
            return np.percentile(values, (5, 50, 95)).tolist()

        def accepted(values: np.ndarray) -> float:
            return 100 * float((values >= self.threshold).mean())

        def plausible(lab: np.ndarray) -> float:
            hue, chroma = np.degrees(np.arctan2(lab[:, 2], lab[:, 1])), np.hypot(lab[:, 1], lab[:, 2])
            inside = (hue == hue.clip(*_SKIN_HUE)) & (chroma == chroma.clip(*_SKIN_CHROMA))
            return 100 * float(inside.mean())

        return {
            "distinct": {
                "threshold": self.threshold,
                "impostor_pairs": each("impostor", len),
                "fmr_percent": each("impostor", accepted),
                "mated_match_percent": each("mated", accepted),
                "mated_score_5_50_95": each("mated", spread),
            },
            "private": {
                "real_is_unseen": self.real_is_unseen,
                "copied_rows": self.copied_rows,
                "nearest_score_5_50_95": each("nearest", spread),
                "nearest_patch_5_50_95": each("patch", spread),
            },
            "tone": {
                "plausible_percent": each("tone", plausible),
                "lightness_range": each("tone", lambda lab: [float(lab[:, 0].min()), float(lab[:, 0].max())]),
                "mate_difference_5_50_95": each("tone_change", spread),
            },
        }


def audit_identities(
    foreheads: datasets.Dataset, real: People, training: People, verifier: ForeheadVerifier, max_identities: int
) -> Audit:
    """Args:
    real: People to compare with. They need mates for the figures about mates.
    training: What the generator learned from. If it is empty, `real` is taken for it, and each real person is
        measured against the others.
    """
    real_is_unseen, training = bool(len(training)), training if len(training) else real
    if len(real.roster) < 2:
        raise ValueError("the real photos show only one identity, and the audit needs at least two")
    synthetic, copied_rows = _sample(foreheads, max_identities), _find_copies(foreheads, signatures(training.images))
    tones = {"synthetic": _tones(synthetic), "real": _tones(real)}
    samples: dict[str, Samples] = {name: {} for name in ("impostor", "mated", "nearest", "patch", "tone_change")}
    samples["tone"] = {"synthetic": tones["synthetic"][_firsts(synthetic)], "real": _tones(training)}
    for side, people in (("synthetic", synthetic), ("real", real)):
        first_of = _firsts(people)[np.unique(people.identities, return_inverse=True)[1]]
        changes = np.linalg.norm(tones[side] - tones[side][first_of], axis=1)
        samples["tone_change"][side] = changes[first_of != np.arange(len(people))]

    samples["impostor"]["synthetic"], samples["mated"]["synthetic"] = _first_against_mates(verifier, synthetic)
    # Where roles say which pairs make a fair test, photos without one are left out.
    compared = real.select(real.roles != "") if (real.roles != "").any() else real
    compared = compared.only([compared.roster[index] for index in at_most(_MOST_REAL // 4, len(compared.roster))])
    scored = score_people(verifier.compare, compared)
    samples["impostor"]["real"] = scored.scores[~scored.genuine]
    samples["mated"]["real"] = scored.scores[scored.genuine]

    searched = training.select(np.isin(np.arange(len(training)), at_most(_MOST_REAL, len(training))))
    gallery, textures = verifier.encode(searched.images), signatures(searched.images)
    for side, people in (("synthetic", synthetic), ("real", real)):
        chosen = _firsts(people)[at_most(_MOST_SEARCHED, len(people.roster))]
        images, others = [people.images[i] for i in chosen], people.identities[chosen, None] != searched.identities
        others |= side == "synthetic"
        samples["nearest"][side] = verifier.match(verifier.encode(images), gallery).max(1, initial=-1, where=others)
        samples["patch"][side] = patch_likeness(signatures(images), textures).max(1, initial=-1, where=others)
    return Audit(samples, copied_rows, verifier.config.threshold, real_is_unseen)


def _sample(foreheads: datasets.Dataset, identities: int) -> People:
    people = rows_by_identity(foreheads["identity"][:])
    rows = [row for index in at_most(identities, len(people)) for row in people[index][:2]]
    chosen = foreheads.select(rows)
    names, blank = np.array(chosen["identity"][:], str), np.full(len(rows), "")
    return People([resize(pixels, 64, 192) for pixels in iter_pixels(chosen)], names, blank, blank)


def _firsts(people: People) -> np.ndarray:
    return np.unique(people.identities, return_index=True)[1]


def _tones(people: People) -> np.ndarray:
    """Mean colours in CIELAB."""
    means = np.array([cv2.mean(image)[:3] for image in people.images], np.float32) / 255
    return cv2.cvtColor(means[None], cv2.COLOR_RGB2Lab)[0]


def _first_against_mates(verifier: ForeheadVerifier, people: People) -> tuple[np.ndarray, np.ndarray]:
    """Impostor and mated scores, as a protocol has them: first images against the second ones of every identity."""
    rows: Sequence[list[int]] = rows_by_identity(people.identities)
    first, last = (verifier.encode([people.images[each[place]] for each in rows]) for place in (0, -1))
    scores = verifier.match(last, first)
    return scores[~np.eye(len(rows), dtype=bool)], scores.diagonal()[[len(each) > 1 for each in rows]]


def _find_copies(foreheads: datasets.Dataset, photos: np.ndarray) -> list[int]:
    """Unlike the other measures, this reads every image."""
    images = iter(tqdm(iter_pixels(foreheads), "Searching for copies", len(foreheads), unit="image", delay=3))
    best = []
    while block := list(islice(images, 512)):
        best.append(photo_likeness(signatures(block), photos).max(axis=1))
    return np.flatnonzero(np.concatenate(best) > SAME_PHOTO).tolist()
