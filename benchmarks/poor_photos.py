"""How often `verify` accepts strangers whose photos are poor, and how many ordinary photos it will not judge."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from fc_diffusers import ForeheadVerifier
from fc_diffusers.data.people import People
from fc_diffusers.imaging.borders import trim_borders
from fc_diffusers.imaging.marks import share_a_mark
from fc_diffusers.imaging.quality import judge_photo
from fc_diffusers.verification.inspection import inspect
from fc_diffusers.verification.verdicts import decide

RNG = np.random.default_rng(0)


def compressed(photo: Image.Image, quality: int) -> Image.Image:
    file = BytesIO()
    photo.save(file, "JPEG", quality=quality)
    return Image.open(file)


def noised(photo: Image.Image, deviation: float) -> Image.Image:
    return Image.fromarray(RNG.normal(np.asarray(photo), deviation).clip(0, 255).astype(np.uint8))


DAMAGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "None": lambda photo: photo,
    "Blur of radius 2": lambda photo: photo.filter(ImageFilter.GaussianBlur(2)),
    "The same, at 192×64": lambda photo: photo.resize((192, 64)).filter(ImageFilter.GaussianBlur(2)),
    "Shaken sideways by 15 pixels": lambda photo: Image.fromarray(cv2.blur(np.asarray(photo), (15, 1))),
    "Shrunk to 72×24": lambda photo: photo.resize((72, 24)),
    "Shrunk to 48×16": lambda photo: photo.resize((48, 16)),
    "The same, enlarged again": lambda photo: photo.resize((48, 16)).resize((192, 64)),
    "JPEG of quality 10": lambda photo: compressed(photo, 10),
    "Noise of 20 levels": lambda photo: noised(photo, 20),
    "Twice as bright": lambda photo: ImageEnhance.Brightness(photo).enhance(2),
    "A white frame": lambda photo: ImageOps.expand(photo, 6, "white"),
    "Black bars, as JPEG": lambda photo: compressed(ImageOps.pad(photo, (photo.width, photo.width // 2)), 80),
    "Turned 2°, with black corners, as JPEG": lambda photo: compressed(photo.rotate(2, Image.Resampling.BICUBIC), 80),
    "Turned 6°, with black corners": lambda photo: photo.rotate(6, Image.Resampling.BICUBIC),
}


def all_verdicts(verifier: ForeheadVerifier, photos: list[Image.Image]) -> list[bool]:
    """What `verify` says of each pair that it does not refuse, with each photo's work done once."""
    seen = []
    for photo in photos:
        with suppress(ValueError):
            seen.append(inspect(photo, "a photo"))
    if not seen:
        return []
    scores, chance = verifier.scores_and_chance([each.skin for each in seen])
    return [
        decide(verifier.config, scores[i, j], chance[i, j], one.flaws, other.flaws).match
        for (i, one), (j, other) in combinations(enumerate(seen), 2)
        if not share_a_mark(one.skin, other.skin)
    ]


def strangers(verifier: ForeheadVerifier, people: People) -> None:
    photos = [Image.fromarray(pixels) for pixels in people.select(people.is_first).originals]
    pairs = math.comb(len(photos), 2)
    print("| Damage to both photos | Pairs over the threshold % | Pairs that `verify` accepts % | Refused % |")
    print("|---" * 4 + "|")
    for title, damage in DAMAGES.items():
        damaged = [damage(photo) for photo in photos]
        over = verifier.compare(damaged, damaged)[np.triu_indices(len(photos), 1)] >= verifier.config.threshold
        verdicts = all_verdicts(verifier, damaged)
        shares = over.mean(), sum(verdicts) / pairs, 1 - len(verdicts) / pairs
        print(f"| {title} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)


def ordinary(verifier: ForeheadVerifier, folders: list[Path]) -> None:
    print("\n| Photos | Judged % | Darkest quarter | Lightest quarter | Mates over the threshold % | Accepted % |")
    print("|---" * 6 + "|")
    for folder in folders:
        people = People.load(folder)
        judged = np.array([not judge_photo(trim_borders(pixels)).fault for pixels in people.originals])
        by_tone = np.array_split(judged[np.argsort([np.median(pixels) for pixels in people.images])], 4)
        cells = [f"{100 * part.mean():.1f}" for part in (judged, by_tone[0], by_tone[-1])] + ["", ""]
        if (probes := np.flatnonzero((people.roles == "probe") & judged & judged[people.first_of])).size:
            verdicts = [verifier.verify(people.originals[people.first_of[i]], people.originals[i]) for i in probes]
            outcomes = [(each.similarity >= verifier.config.threshold, each.match) for each in verdicts]
            cells[3:] = [f"{100 * share:.1f}" for share in np.mean(outcomes, axis=0)]
        print(f"| `{folder.parent.name}/{folder.name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="ordinary photos; the first folder's are also damaged")
    parser.add_argument("--model", default="verifier-small")
    arguments = parser.parse_args()
    verifier = ForeheadVerifier.from_pretrained(arguments.model)
    strangers(verifier, People.load(arguments.folders[0]))
    ordinary(verifier, arguments.folders)


if __name__ == "__main__":
    main()
