"""Which photos are compared with which."""

import logging
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from fc_diffusers.data.clips import CLIP_COLUMN
from fc_diffusers.data.people import People
from fc_diffusers.imaging.pixels import LOG_OFFSET, OPPONENTS
from fc_diffusers.imaging.signatures import find_originals
from fc_diffusers.verification.pairs import ScoredPairs

type Matcher = Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], np.ndarray]
logger = logging.getLogger(__name__)


def _sittings(people: People) -> np.ndarray:
    """A number for each photo, which only the frames of one person's one clip share."""
    clips = people.column(CLIP_COLUMN)
    shared = np.unique(clips, return_inverse=True)[1] * len(people) + people.labels
    return np.where(clips == "", -1 - np.arange(len(people)), shared)


def _sides(people: People) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices of the probes and of the gallery, and which pairs of them count."""
    sittings = _sittings(people)
    if (people.roles == "").all():
        everyone = np.arange(len(people))
        return everyone, everyone, (everyone[:, None] < everyone) & (sittings[:, None] != sittings)
    if (unknown := ~np.isin(people.roles, ("probe", "gallery"))).any():
        raise ValueError(
            f"{people.names[unknown][0]} has the role {str(people.roles[unknown][0])!r}, not gallery or probe"
        )
    probes, gallery = np.flatnonzero(people.roles == "probe"), np.flatnonzero(people.roles == "gallery")
    return probes, gallery, sittings[probes, None] != sittings[gallery]


def distinct_rows(people: People) -> np.ndarray:
    """The rows that are no copy of another photo of their person. Of a gallery photo and a probe, the first stays."""
    kept = []
    for rows in people.rows.groupby("identity", sort=False).indices.values():
        rows = rows[np.argsort(people.roles[rows] != "gallery", kind="stable")]
        kept += rows[np.unique(find_originals(people.images[rows])) if len(rows) > 1 else [0]].tolist()
    return np.sort(np.array(kept, int))


def people_with_mates(people: People) -> list[str]:
    """Those who give a genuine pair."""
    people = people.select(distinct_rows(people))
    sittings = _sittings(people)
    mated = np.unique(people.identities[sittings != sittings[people.first_of]])
    for role in ("probe", "gallery") if (people.roles != "").any() else ():
        mated = np.intersect1d(mated, people.identities[people.roles == role])
    return mated.tolist()


def require_pairs(people: People, what: object, needs_mates: bool = True) -> None:
    """Fail now, not after training, if `people` cannot give error rates."""
    probes, gallery, _ = _sides(people)
    if len(people.roster) < 2:
        raise ValueError(f"{what} has only one identity, and error rates need at least two")
    originals = find_originals(people.images)
    if (shared := np.flatnonzero(people.labels[originals] != people.labels)).size:
        places = f"{people.names[originals[shared[0]]]} and {people.names[shared[0]]}"
        raise ValueError(f"{what} gives one photo to two people ({places}): remove the wrong one")
    if not (needs_mates or (len(probes) and len(gallery))):
        raise ValueError(f"{what} has no pairs: with roles, it needs both probes and gallery photos")
    if needs_mates and not people_with_mates(people):
        raise ValueError(
            f"{what} has no genuine pairs: no identity has two different photos (one probe and one gallery, with "
            "roles), and frames of one clip do not count. It should hold a folder for each person"
        )
    if (copies := np.flatnonzero(originals != np.arange(len(people)))).size:
        pair = people.names[copies[0]], people.names[originals[copies[0]]]
        logger.warning("notice: a photo counts once, and %s is a copy of %s (%d such copies)", *pair, copies.size)


def score_people(matcher: Matcher, people: People) -> ScoredPairs:
    """Every probe against every gallery photo. Without roles, every pair of different photos, once.

    A copy of a photo is left out: it would be a genuine pair that no verifier can miss. So are pairs of frames of one
    clip, which share their light, their pose and their moment.
    """
    distinct = distinct_rows(people)
    *sides, counted = _sides(people.select(distinct))
    probes, gallery = (distinct[side].astype(np.int32) for side in sides)
    scores = matcher(people.images[probes], people.images[gallery])
    rows = np.stack([side[counted] for side in np.broadcast_arrays(probes[:, None], gallery)])
    labels = people.labels[rows]
    return ScoredPairs(scores[counted], labels[0] == labels[1], labels, rows)


def match_mean_colour(probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray]) -> np.ndarray:
    """Sees no creases, only mean colour, to the nearest level. Where it does well, a benchmark measures skin tone.

    Each side is standardized by itself, or a different light on all probes would hide what colour gives away.
    """

    def tones(images: Sequence[np.ndarray]) -> np.ndarray:
        colours = np.round([cv2.mean(image)[:3] for image in images])
        opponents = np.log(colours / 255 + LOG_OFFSET) @ np.transpose(OPPONENTS)
        return ((opponents - opponents.mean(axis=0)) / (opponents.std(axis=0) + 1e-4)).round(6)

    return -cdist(tones(probes), tones(gallery))
