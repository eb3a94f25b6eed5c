"""One way in for every kind of forehead set."""

import hashlib
import logging
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from tqdm import tqdm

from fc_diffusers.data.metadata import METADATA_NAME, read_metadata
from fc_diffusers.data.photos import find_photos, read_photo
from fc_diffusers.data.screening import Glance, flag_photos, glance_at
from fc_diffusers.data.sets import finished_shards, is_set
from fc_diffusers.data.shards import encode_png
from fc_diffusers.hub.checkpoints import download

_SPLIT_NAMES = {"train", "test", "val", "valid", "validation", "gallery", "probe"}
# The authors keep a test set's gallery in `train`, and its probes in `test`.
_ROLE_FOLDERS = ({"train": "gallery", "test": "probe"}, {"gallery": "gallery", "probe": "probe"})
_FLAGS_TOLD = 10
# Loaded sets, by their folders.
Sets = dict[str | Path, datasets.Dataset]
logger = logging.getLogger(__name__)


def load_foreheads(path: str | Path) -> datasets.Dataset:
    """Open a folder of forehead crops, or a set that `generate` or `prepare` wrote; either may be on the Hub.

    A photo's identity is its entry in `metadata.csv` if there is one, else its top folder, else its own name.

    Returns:
        A dataset with `image` (RGB, upright, at its own size) and `identity` (text). Photos also have `file_name`,
        the columns of `metadata.csv` as text, and `flag`, which says why a photo deserves a look. None is dropped.
    """
    folder = Path(path).expanduser()
    if not folder.exists():
        folder = download(path, "dataset", f"{path} does not exist")
    if is_set(folder):
        return _read_shards(finished_shards(folder))
    if shards := sorted(folder.glob("data/train-*.parquet")):
        return _pushed_by_datasets(shards)
    photos = find_photos(folder)
    metadata = read_metadata(folder, photos)
    metadata.pop("image", None)
    if "" in metadata.get("identity", ()):
        unlisted = [str(photo) for photo, identity in zip(photos, metadata["identity"], strict=True) if not identity]
        raise ValueError(
            f"{folder / METADATA_NAME} gives no identity for {', '.join(unlisted[:5])} ({len(unlisted)} in all)"
        )
    names = [photo.as_posix() for photo in photos]
    columns = ({} if "identity" in metadata else _from_folders(folder, photos)) | {"file_name": names} | metadata
    # macOS stores accents apart from their letters, which would make one name two people.
    columns["identity"] = [unicodedata.normalize("NFC", name) for name in columns["identity"]]
    read = (_stored(folder / photo) for photo in tqdm(photos, "Reading photos", unit="photo", delay=2))
    images, glances = zip(*read, strict=True)
    flags = flag_photos(glances, names)
    columns.setdefault("flag", flags)
    flagged = [f"{folder / name}: {flag}" for name, flag in zip(names, flags, strict=True) if flag]
    for line in flagged[:_FLAGS_TOLD]:
        logger.warning("notice: %s", line)
    if len(flagged) > _FLAGS_TOLD:
        logger.warning("notice: %d more photos are flagged; `prepare` shows them", len(flagged) - _FLAGS_TOLD)
    features = datasets.Features(image=datasets.Image(), **{name: datasets.Value("string") for name in columns})
    return datasets.Dataset.from_dict({"image": images, **columns}, features)


def _read_shards(shards: Sequence[Path]) -> datasets.Dataset:
    return datasets.Dataset(pa.concat_tables(pq.read_table(shard) for shard in shards))


def _from_folders(folder: Path, photos: Sequence[Path]) -> dict[str, list[str]]:
    loose = [photo for photo in photos if len(photo.parts) == 1]
    if len(loose) == len(photos):
        return {"identity": [photo.stem for photo in photos]}
    if loose:
        raise ValueError(f"{folder / loose[0]} is in no identity's folder, and the other photos are: move it")
    tops = [photo.parts[0].lower() for photo in photos]
    if not {*tops} <= _SPLIT_NAMES:
        return {"identity": [photo.parts[0] for photo in photos]}
    roles = next((each for each in _ROLE_FOLDERS if each.keys() == {*tops}), None)
    if roles and all(len(photo.parts) > 2 for photo in photos):
        identities = [photo.parts[1] for photo in photos]
        # Splits that share no person are a training set and a test set, and must not be read as one.
        if len({*identities}) < len({*zip(tops, identities, strict=True)}):
            return {"identity": identities, "role": [roles[top] for top in tops]}
    raise ValueError(f"{folder} holds splits, not identities: name one, such as {folder / photos[0].parts[0]}")


def _stored(path: Path) -> tuple[dict[str, bytes | None], Glance]:
    """The file's own bytes if any reader would see the same pixels in them, else a lossless copy."""
    photo = read_photo(path)
    with Image.open(path) as original:
        plain = original.format in ("JPEG", "PNG") and original.mode == "RGB" and not original.getexif()
        transparent = original.has_transparency_data and np.asarray(original.convert("RGBA"))[..., 3].min() < 255
    content = path.read_bytes() if plain else encode_png(np.asarray(photo))
    return {"bytes": content, "path": None}, glance_at(photo, bool(transparent))


def _pushed_by_datasets(shards: Sequence[Path]) -> datasets.Dataset:
    rows = _read_shards(shards)
    if not isinstance(rows.features.get("image"), datasets.Image):
        raise ValueError(f"{shards[0]} needs an `image` column, and has: {', '.join(rows.column_names)}")
    column = next((name for name in ("identity", "label") if name in rows.column_names), None)
    identities = rows[column][:] if column else range(len(rows))
    if column and isinstance(rows.features[column], datasets.ClassLabel):
        identities = rows.features[column].int2str(identities)
    rows = rows.select_columns([name for name in rows.column_names if name != "identity"])
    return rows.add_column("identity", [*map(str, identities)]).cast_column("image", datasets.Image("RGB"))


def content_hash(foreheads: datasets.Dataset) -> str:
    digest = hashlib.sha256()
    for batch in foreheads.data.to_batches(64):
        for row in batch.to_pylist():
            digest.update(row.pop("image")["bytes"])
            digest.update(repr(row).encode())
    return digest.hexdigest()[:16]


def iter_pixels(foreheads: datasets.Dataset) -> Iterator[np.ndarray]:
    for row in foreheads.select_columns("image"):
        yield np.asarray(row["image"])


def select_rows(sets: Sets, where: Sequence[str]) -> Sets:
    """The rows that meet every `column=value`. A set without the column is kept whole."""
    for condition in where:
        column, _, value = condition.partition("=")
        met = {path: np.array(each[column][:], str) == value for path, each in sets.items() if column in each.features}
        if not any(rows.any() for rows in met.values()):
            raise ValueError(f"no photo in {', '.join(map(str, sets))} has {condition!r} (written as column=value)")
        sets = sets | {path: sets[path].select(np.flatnonzero(rows)) for path, rows in met.items()}
    return sets
