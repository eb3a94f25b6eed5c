"""The best few foreheads of a video."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fc_diffusers.creases.edges import extract_crease_map
from fc_diffusers.imaging.faces.cropping import NoForehead, forehead_in
from fc_diffusers.imaging.faces.networks import FaceNetworks
from fc_diffusers.imaging.pixels import resize, to_gray
from fc_diffusers.imaging.signatures import find_originals
from fc_diffusers.imaging.videos import DamagedVideo, Frame, read_frames

_MOST_KEPT, _LEAST_SECONDS_APART = 3, 0.4
# A frame with under this share of the best one's merit would only add errors.
_LEAST_MERIT_SHARE = 0.5
# In levels of a crease map. With it, sharpness alone decides between relaxed frames.
_FAINT_CREASE = 20


class Selection(NamedTuple):
    """Frames whose pixels are crops, and what was wrong with the video, if anything."""

    frames: list[Frame]
    problem: str


def _merit(crop: np.ndarray) -> float:
    """Sharpness times crease depth. Brows are raised for part of a clip, and blurred while they move."""
    small = resize(crop, 64, 192)
    gray = to_gray(small).astype(np.float32)
    detail = cv2.GaussianBlur(gray, (0, 0), 0.7) - cv2.GaussianBlur(gray, (0, 0), 1.4)
    sharpness = np.median(np.abs(detail)) / (gray.mean() + 1)
    return float(sharpness * (np.percentile(extract_crease_map(small), 99) + _FAINT_CREASE))


def _best(candidates: list[tuple[float, Frame]]) -> list[Frame]:
    kept: list[Frame] = []
    candidates = sorted(candidates, key=lambda each: -each[0])
    for merit, frame in candidates:
        if len(kept) == _MOST_KEPT or merit < _LEAST_MERIT_SHARE * candidates[0][0]:
            break
        is_apart = all(abs(frame.seconds - each.seconds) >= _LEAST_SECONDS_APART for each in kept)
        if is_apart and find_originals([each.pixels for each in (*kept, frame)])[-1] == len(kept):
            kept.append(frame)
    return sorted(kept, key=lambda frame: frame.number)


def best_frames(path: Path, networks: FaceNetworks) -> Selection:
    candidates, reasons, problem = [], Counter[str](), ""
    try:
        for frame in read_frames(path):
            try:
                crop = forehead_in(frame.pixels, networks)
            except NoForehead as reason:
                reasons[str(reason)] += 1
            else:
                candidates.append((_merit(crop), frame._replace(pixels=crop)))
    except DamagedVideo as damage:
        problem = str(damage)
    if not (candidates or problem):
        problem = reasons.most_common(1)[0][0]
    return Selection(_best(candidates), problem)
