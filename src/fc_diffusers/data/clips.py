"""The names that mark a video's frames as one sitting."""

import re

CLIP_COLUMN = "clip"
_FRAME_NAME = re.compile(r"(.+)\.frame-\d{6}\.\w+")


def frame_name(video: str, number: int) -> str:
    """The name says which clip a frame is from, so that it does so wherever the file is moved."""
    return f"{video}.frame-{number:06d}.png"


def clip_of(name: str) -> str:
    """The video that a photo of this name is a frame of, or empty text."""
    return found[1] if (found := _FRAME_NAME.fullmatch(name)) else ""
