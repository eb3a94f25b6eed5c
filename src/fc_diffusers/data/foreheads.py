"""One way in for every kind of forehead set."""

import hashlib
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from tqdm import tqdm

from fc_diffusers.data.metadata import METADATA_NAME, read_metadata
from fc_diffusers.data.photos import find_photos, read_photo
from fc_diffusers.data.sets import finished_shards, is_set
from fc_diffusers.data.shards import encode_png

_SPLIT_NAMES = {"train", "test", "val", "valid", "validation", "gallery", "probe"}


def load_foreheads(path: str | Path) -> datasets.Dataset:
    """Open a folder of forehead crops, or a set that `generate` or `prepare` wrote.

    A photo's identity is its entry in `metadata.csv` if there is one, else its top folder, else its own name.

    Returns:
        A dataset with `image` (RGB, upright, at its own size) and `identity` (text). Photos also have `file_name`
        and the columns of `metadata.csv`, as text.
    """
    folder = Path(path).expanduser()
    if is_set(folder):
        return datasets.Dataset(pa.concat_tables(pq.read_table(shard) for shard in finished_shards(folder)))
    photos = find_photos(folder)
    metadata = read_metadata(folder, photos)
    identities = _identities(folder, photos, metadata.pop("identity", None))
    images = [_stored(folder / photo) for photo in tqdm(photos, "Reading photos", unit="photo", delay=2)]
    columns = {"identity": identities, "file_name": [photo.as_posix() for photo in photos]}
    columns |= {name: values for name, values in metadata.items() if name != "image"}
    features = datasets.Features(image=datasets.Image(), **{name: datasets.Value("string") for name in columns})
    return datasets.Dataset.from_dict({"image": images, **columns}, features)


def _identities(folder: Path, photos: Sequence[Path], listed: list[str] | None) -> list[str]:
    if listed is not None:
        if "" in listed:
            raise ValueError(f"{folder / METADATA_NAME} gives no identity for {photos[listed.index('')]}")
        return listed
    loose = [photo for photo in photos if len(photo.parts) == 1]
    if len(loose) == len(photos):
        return [photo.stem for photo in photos]
    if loose:
        raise ValueError(f"{folder / loose[0]} is in no identity's folder, and the other photos are: move it")
    identities = [photo.parts[0] for photo in photos]
    if {identity.lower() for identity in identities} <= _SPLIT_NAMES:
        raise ValueError(f"{folder} holds splits, not identities: name one, such as {folder / identities[0]}")
    return identities


def _stored(path: Path) -> dict[str, bytes | None]:
    """The file's own bytes if any reader would see the same pixels in them, else a lossless copy."""
    content = path.read_bytes()
    photo = read_photo(BytesIO(content), path)
    with Image.open(BytesIO(content)) as original:
        plain = original.format in ("JPEG", "PNG") and original.mode == "RGB" and not original.getexif()
    return {"bytes": content if plain else encode_png(np.asarray(photo)), "path": None}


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


def load_selected(paths: Sequence[str | Path], where: Sequence[str] = ()) -> list[datasets.Dataset]:
    """Several sets, keeping the rows that meet every `column=value`. A set without the column is kept whole."""
    sets = [load_foreheads(path) for path in paths]
    for condition in where:
        column, _, value = condition.partition("=")
        if not any(column in each.column_names and value in map(str, each[column]) for each in sets):
            raise ValueError(f"no photo in {', '.join(map(str, paths))} has {condition!r} (written as column=value)")
        sets = [
            each.select(np.flatnonzero(np.array(each[column][:], str) == value))
            if column in each.column_names
            else each
            for each in sets
        ]
    return sets
