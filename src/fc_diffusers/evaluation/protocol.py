"""Which photos are compared with which, and the checks that keep an evaluation honest."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from fc_diffusers.creases.edges import resize, to_gray
from fc_diffusers.data.people import People
from fc_diffusers.evaluation.pairs import ScoredPairs

Matcher = Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], np.ndarray]
# Copies that were resized, recoloured or saved again correlate above this; two photos from one sitting do not.
_SAME_PHOTO = 0.95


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
    """Sees no creases, only mean colour, to the nearest level. Where it does well, a benchmark measures skin tone."""
    first, second = (np.round([cv2.mean(image)[:3] for image in side]) for side in (probes, gallery))
    return -cdist(first, second)


def _signatures(people: People) -> np.ndarray:
    small = [resize(to_gray(image), 32, 96).astype(np.float32) for image in people.images]
    bands = np.stack([cv2.GaussianBlur(each, (0, 0), 0.7) - cv2.GaussianBlur(each, (0, 0), 2) for each in small])
    # Levelled, or a dark corner would make all of one person's photos alike.
    bands /= np.stack([cv2.blur(np.abs(band), (7, 7)) for band in bands]) + 0.05
    return bands / (np.linalg.norm(bands, axis=(1, 2), keepdims=True) + 1e-6)


def refuse_overlap(first: People, second: People, roles: str) -> None:
    """Refuse a person, or a photo (also mirrored, resized or saved again), that is on both sides."""
    if not len(first) or not len(second):
        return
    if (shared := np.isin(first.identities, second.identities)).any():
        identity = str(first.identities[shared][0])
        places = f"{first.names[shared][0]} and {second.names[second.identities == identity][0]}"
        raise ValueError(f"identity {identity!r} is in both {roles} data ({places}); rename one if they are two people")
    ours, theirs = _signatures(first).reshape(len(first), -1), _signatures(second)
    for view in (theirs, theirs[..., ::-1]):
        likeness = ours @ view.reshape(len(second), -1).T
        row, column = np.unravel_index(likeness.argmax(), likeness.shape)
        if likeness[row, column] > _SAME_PHOTO:
            raise ValueError(f"one photo is in both {roles} data: {first.names[row]} and {second.names[column]}")
