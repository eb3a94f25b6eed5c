"""How many faces `crop` finds as they are spoilt, and a verifier's EER on its crops against given ones."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from fc_diffusers import ForeheadVerifier
from fc_diffusers.data.images import Images
from fc_diffusers.data.people import People
from fc_diffusers.imaging.faces.cropping import NoForehead, forehead_in
from fc_diffusers.imaging.faces.meshes import find_faces
from fc_diffusers.imaging.faces.networks import load_networks
from fc_diffusers.imaging.faces.windows import Pyramid
from fc_diffusers.verification.protocol import score_people

JAW_AND_NOSE = [234, 132, 172, 150, 152, 379, 397, 361, 454, 346, 6, 117, 4]


def masked(photo: np.ndarray, marks: np.ndarray, colour: tuple[int, ...] = (150, 190, 225)) -> np.ndarray:
    outline = cv2.convexHull(np.int32(np.c_[marks.real, marks.imag][JAW_AND_NOSE]))
    return cv2.fillConvexPoly(photo.copy(), outline, colour)


def with_glasses(photo: np.ndarray, marks: np.ndarray) -> np.ndarray:
    photo, height = photo.copy(), abs(marks[10] - marks[152])
    for outer, inner in marks[[[33, 133], [263, 362]]]:
        centre, radii = (outer + inner) / 2, (int(0.9 * abs(outer - inner)), int(0.1 * height))
        cv2.ellipse(photo, (int(centre.real), int(centre.imag)), radii, 0, 0, 360, (20, 20, 20), int(height / 60))
    return photo


def close_up(photo: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """From the hairline to just below the eyes."""
    height, temples = abs(marks[10] - marks[152]), marks[[21, 251, 70, 300]].real
    left, right = temples.min() - 0.08 * height, temples.max() + 0.08 * height
    return photo[int(marks[10].imag - 0.15 * height) : int(marks[197].imag), max(0, int(left)) : int(right)].copy()


CHANGES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "None": lambda photo, _: photo,
    "Tilted 30°": lambda photo, _: np.asarray(Image.fromarray(photo).rotate(30, Image.Resampling.BICUBIC)),
    "On its side": lambda photo, _: np.rot90(photo).copy(),
    "Shrunk to 0.4": lambda photo, _: cv2.resize(photo, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA),
    "Darkened": lambda photo, _: ((photo / 255) ** 1.5 * 130).astype(np.uint8),
    "Glasses": with_glasses,
    "A mask": masked,
    "A black mask and glasses": lambda photo, marks: with_glasses(masked(photo, marks, (15, 15, 15)), marks),
    "A close-up": close_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="whole faces, with roles and views")
    parser.add_argument("crops", type=Path, help="given crops of the same photos")
    parser.add_argument("--model", default="verifier-small")
    arguments = parser.parse_args()
    faces, verifier = People.load(arguments.faces), ForeheadVerifier.from_pretrained(arguments.model)
    networks, is_front = load_networks(), faces.column("view") == "front"
    marks = [find_faces(Pyramid(photo), networks)[0].landmarks for photo in faces.originals]

    def crop(photo: np.ndarray) -> np.ndarray | None:
        try:
            return forehead_in(photo, networks)
        except NoForehead:
            return None

    print("| Change to the photos | Cropped %: front views | Turned heads | EER % of those |\n|---|---|---|---|")
    given = score_people(verifier.compare, People.load(arguments.crops)).metrics.eer
    print(f"| The given crops | | | {100 * given:.1f} |")
    for name, change in CHANGES.items():
        crops = [*map(crop, map(change, tqdm(faces.originals, name, leave=False), marks, strict=True))]
        found = np.array([each is not None for each in crops])
        cropped = replace(faces, images=Images(crops.__getitem__, np.arange(len(crops)))).select(found)
        rates = found[is_front].mean(), found[~is_front].mean(), score_people(verifier.compare, cropped).metrics.eer
        print(f"| {name} | {' | '.join(f'{100 * rate:.1f}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
