"""Which photos are compared with which, and the checks that keep an evaluation honest."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from fc_diffusers.creases.edges import LOG_OFFSET, OPPONENTS
from fc_diffusers.data.people import People
from fc_diffusers.evaluation.copying import SAME_PHOTO, photo_likeness, signatures
from fc_diffusers.evaluation.pairs import ScoredPairs

Matcher = Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], np.ndarray]
_BLOCK = 2048


def _sides(people: People) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices of the probes and of the gallery, and which pairs of them count."""
    if (people.roles == "").all():
        everyone = np.arange(len(people))
        return everyone, everyone, everyone[:, None] < everyone
    if (unknown := ~np.isin(people.roles, ("probe", "gallery"))).any():
        raise ValueError(
            f"{people.names[unknown][0]} has the role {str(people.roles[unknown][0])!r}, not gallery or probe"
        )
    probes, gallery = np.flatnonzero(people.roles == "probe"), np.flatnonzero(people.roles == "gallery")
    return probes, gallery, np.ones((len(probes), len(gallery)), bool)


def require_pairs(people: People, what: object) -> None:
    """Fail now, not after training, if `people` cannot give error rates."""
    probes, gallery, counted = _sides(people)
    if len(people.roster) < 2:
        raise ValueError(f"{what} has only one identity, and error rates need at least two")
    labels = np.unique(people.identities, return_inverse=True)[1]
    if not ((labels[probes, None] == labels[gallery]) & counted).any():
        raise ValueError(
            f"{what} has no genuine pairs: no identity has two photos (one probe and one gallery, with roles)"
        )


def score_people(matcher: Matcher, people: People) -> ScoredPairs:
    """Every probe against every gallery photo. Without roles, every pair of different photos, once."""
    probes, gallery, counted = _sides(people)
    scores = matcher([people.images[i] for i in probes], [people.images[i] for i in gallery])
    labels = np.unique(people.identities, return_inverse=True)[1].astype(np.int32)
    sides = np.stack([side[counted] for side in np.broadcast_arrays(labels[probes, None], labels[gallery])])
    return ScoredPairs(scores[counted], sides[0] == sides[1], sides)


def match_mean_colour(probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray]) -> np.ndarray:
    """Sees no creases, only mean colour, to the nearest level. Where it does well, a benchmark measures skin tone.

    Each side is standardized by itself, or a different light on all probes would hide what colour gives away.
    """

    def tones(images: Sequence[np.ndarray]) -> np.ndarray:
        colours = np.round([cv2.mean(image)[:3] for image in images])
        opponents = np.log(colours / 255 + LOG_OFFSET) @ np.transpose(OPPONENTS)
        return ((opponents - opponents.mean(axis=0)) / (opponents.std(axis=0) + 1e-4)).round(6)

    return -cdist(tones(probes), tones(gallery))


def refuse_overlap(first: People, second: People, roles: str) -> None:
    """Refuse a person, or a photo (also mirrored, resized or saved again), that is on both sides."""
    if not len(first) or not len(second):
        return
    if (shared := np.isin(first.identities, second.identities)).any():
        identity = str(first.identities[shared][0])
        places = f"{first.names[shared][0]} and {second.names[second.identities == identity][0]}"
        raise ValueError(f"identity {identity!r} is in both {roles} data ({places}); rename one if they are two people")
    theirs = signatures(second.images)
    for start in range(0, len(first), _BLOCK):
        likeness = photo_likeness(signatures(first.images[start : start + _BLOCK]), theirs)
        row, column = divmod(int(likeness.argmax()), len(second))
        if likeness[row, column] > SAME_PHOTO:
            raise ValueError(
                f"one photo is in both {roles} data: {first.names[start + row]} and {second.names[column]}"
            )
