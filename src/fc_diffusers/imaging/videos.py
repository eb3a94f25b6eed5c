"""Reading frames from a video, upright as the phone meant them."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

_MOST_PER_SECOND, _MOST_FRAMES, _USUAL_RATE = 6, 120, 30
# Headers only estimate their number of frames.
_LEAST_SHARE_READ = 0.8
# FFmpeg would print a line for every fault that it meets.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class Frame(NamedTuple):
    number: int
    seconds: float
    pixels: np.ndarray


class DamagedVideo(ValueError):
    """Its text follows the video's name."""


def read_frames(path: Path) -> Iterator[Frame]:
    """A few a second, in RGB. If the video breaks off, the error comes after the frames that it has."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    with path.open("rb") as file:
        video = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])
        try:
            video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            declared, rate = video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)
            rate = rate if 0 < rate <= 1000 else _USUAL_RATE
            step = max(1, round(rate / _MOST_PER_SECOND), int(declared // _MOST_FRAMES))
            for number in count():
                if not video.grab():
                    break
                if number % step == 0 and (pixels := video.retrieve()[1]) is not None:
                    yield Frame(number, number / rate, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
        finally:
            video.release()
    if not number:
        raise DamagedVideo("is not a video, or is damaged")
    if number < _LEAST_SHARE_READ * declared:
        raise DamagedVideo(f"is damaged: it breaks off after {number} of its {declared:.0f} frames")
