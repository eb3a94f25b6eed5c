"""Finding the faces in a photo, and the 468 landmarks of each."""

import cmath
import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from fc_diffusers.imaging.faces.networks import FaceNetworks
from fc_diffusers.imaging.faces.windows import Pyramid, Window
from fc_diffusers.imaging.pixels import LOG_OFFSET

_DETECTOR_SIZE, _MESH_SIZE = 128, 192
# The detector answers for each cell of two grids, several times.
_ANCHORS = np.concatenate(
    [
        np.repeat((np.add.outer(1j * np.arange(cells), np.arange(cells)).ravel() + 0.5 + 0.5j) / cells, count)
        for cells, count in ((16, 2), (8, 6))
    ]
)
# The mesh was trained on windows this much larger than the face.
_ROOM = 1.5
_EYE_CORNERS, _FOREHEAD = [33, 263], [108, 151, 337]
_EYELIDS = np.array([[145, 153, 158, 159, 160], [374, 380, 385, 386, 387]])
_LEAST_SCORE, _MOST_CANDIDATES, _MOST_PASSES = 0.3, 6, 5
# Levels of confidence. Bare faces have about 20, and masked ones or close-ups from −4 to 10.
_HOPELESS, _DOUBTFUL, _SURE, PLAIN_TO_SEE = -9, -4, 4, 13
_UNLIKELY_VIEW_HANDICAP, _UPSIDE_DOWN_HANDICAP = 5, 5
_GLANCE_SIZE, _GLANCE_MIDDLE, _LEAST_EYE_CONTRAST, _EYES_OVER_FOREHEAD = 96, slice(30, 66), 0.065, 2.3


class Face(NamedTuple):
    """One face.

    Attributes:
        landmarks: Places in the photo, in MediaPipe's order.
        confidence: The mesh's logit that this is a face, less any handicap for an unlikely place or turn.
    """

    landmarks: np.ndarray
    confidence: float

    @property
    def window(self) -> Window:
        """Around the face, with its eyes level."""
        level = np.diff(self.landmarks[_EYE_CORNERS])[0]
        upright = self.landmarks / (level := level / abs(level))
        low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
        return Window(level * (low + high) / 2, _ROOM * level * max((high - low).real, (high - low).imag))


class _Round(NamedTuple):
    """Views to search together.

    Attributes:
        enough: The confidence at which a face that has been found ends the search.
    """

    views: list[Window]
    handicap: float = 0
    enough: float = _SURE


def _rounds(photo: Pyramid) -> list[_Round]:
    """The detector knows faces that are nearly upright, and from a fifth of its view to most of it."""
    middle, side = complex(photo.width - 1, photo.height - 1) / 2, max(photo.width, photo.height)
    close_ups = [Window(middle + 0.25j * zoom * photo.height, zoom * side) for zoom in (1.4, 2, 2.8)]
    turned = [Window(middle, cmath.rect(1.2 * side, turn * math.pi / 4)) for turn in (-3, -2, -1, 1, 2, 3)]
    steps = product((-1, 0, 1), repeat=2)
    parts = [Window(middle + 0.3 * complex(x * photo.width, y * photo.height), 0.45 * side) for x, y in steps]
    return [
        _Round([Window(middle, side)], enough=PLAIN_TO_SEE),
        # Upside down, a face can pass for a masked one.
        _Round([Window(middle, -side)], _UNLIKELY_VIEW_HANDICAP),
        _Round(close_ups),
        _Round(turned + parts, _UNLIKELY_VIEW_HANDICAP),
    ]


def _detect(photo: Pyramid, view: Window, networks: FaceNetworks) -> Iterator[Window]:
    """A window for each face, likeliest first."""
    shapes, logits = networks.detector(2 * photo.view(view, _DETECTOR_SIZE) - 1)
    # Each has its centre, its size, its two eyes, and four more places.
    shapes, scores = shapes.reshape(len(_ANCHORS), -1, 2) @ (1, 1j) / _DETECTOR_SIZE, expit(logits)
    scores[scores < _LEAST_SCORE] = 0
    centres = _ANCHORS + shapes[:, 0]
    for _ in range(_MOST_CANDIDATES):
        if not scores[best := scores.argmax()]:
            return
        is_same = np.abs(centres - centres[best]) <= abs(shapes[best, 1].real) / 2
        _, size, left_eye, right_eye = np.average(shapes[:, :4], 0, scores * is_same)
        across = cmath.rect(_ROOM * size.real, cmath.phase(right_eye - left_eye))
        yield Window(complex(view.to_photo(np.average(centres, 0, scores * is_same))), view.across * across)
        scores[is_same] = 0


def mesh_in(photo: Pyramid, window: Window, networks: FaceNetworks, mirrored: bool = False) -> Face:
    """Seen `mirrored`, left and right landmarks have swapped their numbers."""
    landmarks, presence = networks.mesh(photo.view(window, _MESH_SIZE)[:, :: -1 if mirrored else 1])
    places = landmarks.reshape(-1, 3) @ (1, 1j, 0) / _MESH_SIZE
    return Face(window.to_photo(1 - places.conj() if mirrored else places), float(presence[0]))


def _settled(photo: Pyramid, window: Window, networks: FaceNetworks) -> Face:
    """Each pass looks where the last one found the face. Under a mask, it takes several to find all of it."""
    face = mesh_in(photo, window, networks)
    for _ in range(_MOST_PASSES - 1):
        before, face = face, mesh_in(photo, face.window, networks)
        if min(before.confidence, face.confidence) >= PLAIN_TO_SEE or face.confidence < _HOPELESS:
            break
    return face


def _shows_eyes(photo: Pyramid, face: Face) -> bool:
    """The mesh takes many things for a half-hidden face. A true one has two eyes, which stand out from its forehead."""
    window, eyes = face.window, face.landmarks[_EYELIDS]
    gray = cv2.cvtColor(photo.view(window, _GLANCE_SIZE), cv2.COLOR_RGB2GRAY)
    log = np.log(gray / (gray[_GLANCE_MIDDLE, _GLANCE_MIDDLE].mean() + 1e-3) + LOG_OFFSET)
    contrast = cv2.GaussianBlur(np.abs(log - cv2.GaussianBlur(log, (0, 0), 2.5)), (0, 0), 1.5)
    places = _GLANCE_SIZE * window.from_photo(face.landmarks)
    contrasts = contrast[places.imag.astype(int), places.real.astype(int)]
    # Deep creases stand out too, so they count only against a face that the mesh itself doubts.
    rival = contrasts[_FOREHEAD].min() if face.confidence < 0 else 0
    least = max(_LEAST_EYE_CONTRAST, _EYES_OVER_FOREHEAD * rival)
    return photo.holds(eyes).mean() > 0.5 and contrasts[_EYELIDS].mean(axis=1).min() >= least


def _search(photo: Pyramid, views: list[Window], handicap: float, networks: FaceNetworks) -> Iterator[Face]:
    for view in views:
        for window in _detect(photo, view, networks):
            face = _settled(photo, window, networks)
            if face.confidence >= PLAIN_TO_SEE + handicap:
                yield face
            elif _shows_eyes(photo, face):
                turn = abs(cmath.phase(face.window.across)) / math.pi
                yield face._replace(confidence=face.confidence - handicap - _UPSIDE_DOWN_HANDICAP * turn)


def find_faces(photo: Pyramid, networks: FaceNetworks, is_likely: bool = True) -> list[Face]:
    """Largest first. A face in doubt is given only if one `is_likely`, and there is no other."""
    found: list[Face] = []
    for views, handicap, enough in _rounds(photo):
        found += _search(photo, views, handicap, networks) if is_likely or not handicap else ()
        if any(face.confidence >= enough for face in found):
            break
    faces: list[Face] = []
    for face in sorted(found, key=lambda face: -face.confidence):
        is_new = all(abs(face.window.centre - each.window.centre) > abs(each.window.across) / 3 for each in faces)
        if is_new and face.confidence >= (_DOUBTFUL if is_likely and not faces else _SURE):
            faces.append(face)
    return sorted(faces, key=lambda face: -abs(face.window.across))
