"""The commands that read photos."""

from pathlib import Path

from fc_diffusers import generate, load_foreheads
from speeds.timing import SEED, Rows, command, cost


def write_photos(folder: Path, people: int) -> Path:
    """Generated people stand in for a user's JPEG files, five each."""
    photos = folder / f"photos-{people}"
    for row in load_foreheads(generate(folder / f"set-{people}", people, 5, SEED + people)):
        (photos / row["identity"]).mkdir(parents=True, exist_ok=True)
        row["image"].resize((324, 108)).save(photos / row["identity"] / f"{row['sample']}.jpg", quality=95)
    return photos


def commands(folder: Path) -> Rows:
    yield "`--help`", f"{min(command('--help')[0] for _ in range(3)):.2f} s", "", ""
    few, many = write_photos(folder, 20), write_photos(folder, 200)
    yield "`verify`", cost(command("verify", *sorted(few.rglob("*.jpg"))[:2])), "", ""
    for photos, count in ((few, 100), (many, 1000)):
        yield f"`prepare`, {count:,} photos", cost(command("prepare", photos, folder / f"prepared-{count}")), "", ""
    measured = command("evaluate", folder / "set-200", "--real", few, "--max-images", 64)
    yield "`evaluate`, 1,000 images, with features of 64 a side", cost(measured), "", ""
