"""MediaPipe's face models, from the last of its maker's wheels that holds them. The product checks their hashes."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pooch

MEMBERS = ("face_detection/face_detection_short_range.tflite", "face_landmark/face_landmark.tflite")


def fetch():
    folder = pooch.os_cache("fc-diffusers") / "for-tests"
    if not all((folder / Path(member).name).is_file() for member in MEMBERS):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as scratch:
            wheel = "--no-deps --only-binary=:all: --python-version=3.12 --platform=manylinux2014_x86_64"
            command = ["-m", "pip", "download", "--quiet", *wheel.split(), "--dest", scratch, "mediapipe==0.10.14"]
            subprocess.run([sys.executable, *command], check=True)
            with ZipFile(next(Path(scratch).glob("*.whl"))) as archive:
                for member in MEMBERS:
                    (folder / Path(member).name).write_bytes(archive.read(f"mediapipe/modules/{member}"))
    return str(folder)
