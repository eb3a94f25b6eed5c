"""MediaPipe's face detector and face mesh (Apache 2.0): fetching them, checking them, and running them on OpenCV."""

import hashlib
import os
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pooch

from fc_diffusers.defaults import FACE_MODELS_VARIABLE

MAKER = "https://storage.googleapis.com/mediapipe-assets"
_PATIENCE_SECONDS = 20


class _File(NamedTuple):
    name: str
    generation: int
    sha256: str

    @property
    def address(self) -> str:
        return f"{MAKER}/{self.name}?generation={self.generation}"


_FILES = (
    _File(
        "face_detection_short_range.tflite",
        1677044301978921,
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    ),
    _File(
        "face_landmark.tflite",
        1676323214951585,
        "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    ),
)
_fetching = threading.Lock()


class MissingFaceModels(OSError):
    """The fault is not the photo's."""


class Network:
    """OpenCV's networks hold their inputs, so each thread gets its own."""

    def __init__(self, content: bytes) -> None:
        self._content, self._own = content, threading.local()

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        """From a float32 RGB image to the network's outputs, flat."""
        if not hasattr(self._own, "network"):
            self._own.network = cv2.dnn.readNetFromTFLite(np.frombuffer(self._content, np.uint8))
        network = self._own.network
        network.setInput(np.ascontiguousarray(image.transpose(2, 0, 1)[None]))
        return [each.ravel() for each in network.forward(network.getUnconnectedOutLayersNames())]


class FaceNetworks(NamedTuple):
    detector: Network
    mesh: Network


def named_folder() -> str | None:
    return os.getenv(FACE_MODELS_VARIABLE) or None


def load_networks(folder: str | Path | None = None) -> FaceNetworks:
    """From `folder`, or that of the environment variable; or else from their maker, once, by way of a cache."""
    folder = folder or named_folder()
    with _fetching:
        return _load(Path(folder).expanduser().resolve() if folder else None)


@cache
def _load(folder: Path | None) -> FaceNetworks:
    return FaceNetworks(*(Network(_read(file, folder) if folder else _fetch(file)) for file in _FILES))


def _read(file: _File, folder: Path) -> bytes:
    if not (path := folder / file.name).is_file():
        raise MissingFaceModels(f"the face model {path} does not exist: save it there from {file.address}")
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != file.sha256:
        raise MissingFaceModels(f"the face model {path} is damaged, or another version: replace it from {file.address}")
    return content


def _fetch(file: _File) -> bytes:
    downloader, home = pooch.HTTPDownloader(timeout=_PATIENCE_SECONDS), pooch.os_cache("fc-diffusers")
    try:
        return Path(pooch.retrieve(file.address, file.sha256, file.name, home, downloader=downloader)).read_bytes()
    except (OSError, ValueError) as error:
        cause = "what came was another file" if isinstance(error, ValueError) else type(error).__name__
        raise MissingFaceModels(
            f"the face model {file.name} could not be fetched from {MAKER} ({cause}): without a network, put "
            f"{' and '.join(each.name for each in _FILES)} in a folder, and name it in --face-models or "
            f"{FACE_MODELS_VARIABLE}"
        ) from error
