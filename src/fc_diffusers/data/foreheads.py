"""One way in for every kind of forehead set."""

import logging
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

import datasets
import pyarrow as pa
from tqdm import tqdm

from fc_diffusers.data.clips import CLIP_COLUMN, clip_of
from fc_diffusers.data.finding import as_text, find_photos
from fc_diffusers.data.layouts import identities_by_place
from fc_diffusers.data.metadata import read_metadata
from fc_diffusers.data.photo_column import PhotoColumn, cell_for
from fc_diffusers.data.screening import flag_photos, glance_at
from fc_diffusers.data.sets import EXPORTED, finished_shards, is_set
from fc_diffusers.data.stored_images import open_shards
from fc_diffusers.hub.checkpoints import download
from fc_diffusers.runtime.folders import read_manifest
from fc_diffusers.runtime.ordered import in_threads

_FLAGS_TOLD = 10
logger = logging.getLogger(__name__)


def locate_set(path: str | Path) -> Path:
    folder = Path(path).expanduser()
    return folder if folder.exists() else download(path, "dataset", f"{path} does not exist")


def load_foreheads(path: str | Path) -> datasets.Dataset:
    """Open a folder of forehead crops, or a set that `generate` or `prepare` wrote; either may be on the Hub.

    A photo's identity is its entry in `metadata.csv` if there is one, else its top folder, else its own name.
    Photos are checked now, and then stay on disk until a row is asked for.

    Returns:
        A dataset with `image` (sRGB, upright, at its own size) and `identity` (text). Photos also have `file_name`,
        the columns of `metadata.csv` as text, and `flag`, which says why a photo deserves a look. None is dropped.
    """
    return read_folder(locate_set(path))


def read_folder(folder: Path, without: Collection[str] = (), takes_faces: bool = False) -> datasets.Dataset:
    """`without` names columns of a set that need not be read. A caller that `takes_faces` judges photos itself."""
    if is_set(folder):
        return _as_dataset(open_shards(finished_shards(folder), without))
    if (read_manifest(folder) or {}).get("kind") == EXPORTED and not (folder / "metadata.csv").is_file():
        raise ValueError(f"{folder} is an unfinished export: run the command that began it again")
    if shards := sorted(folder.glob("data/train-*.parquet")):
        return _pushed_by_datasets(shards)
    photos = find_photos(folder)
    names = [as_text(photo.as_posix()) for photo in photos]
    metadata = read_metadata(folder, names)
    metadata.pop("image", None)
    columns = ({} if "identity" in metadata else identities_by_place(folder, names)) | {"file_name": names} | metadata
    # macOS stores accents apart from their letters, which would make one name two people.
    columns["identity"] = [unicodedata.normalize("NFC", name) for name in columns["identity"]]
    if any(clips := [*map(clip_of, names)]):
        given = columns.get(CLIP_COLUMN, clips)
        columns[CLIP_COLUMN] = [own or found for own, found in zip(given, clips, strict=True)]
    files = [folder / photo for photo in photos]
    columns.setdefault("flag", _screen(files, names, takes_faces))
    features = datasets.Features(image=PhotoColumn(), **{name: datasets.Value("string") for name in columns})
    table = pa.table({"image": [*map(cell_for, files)], **columns}, features.arrow_schema)
    return _as_dataset(table, features)


def _screen(files: Sequence[Path], names: Sequence[str], takes_faces: bool) -> list[str]:
    glances = list(tqdm(in_threads(glance_at, files), "Reading photos", len(files), unit="photo", delay=2))
    flags = flag_photos(glances, names, takes_faces)
    flagged = [f"{file}: {flag}" for file, flag in zip(files, flags, strict=True) if flag]
    for line in flagged[:_FLAGS_TOLD]:
        logger.warning("notice: %s", as_text(line))
    if len(flagged) > _FLAGS_TOLD:
        logger.warning("notice: %d more photos are flagged; `prepare` shows them", len(flagged) - _FLAGS_TOLD)
    if 2 * len(flagged) > len(files):
        logger.warning("notice: if these are whole faces, make crops of them first, with `fc-diffusers crop`")
    return flags


def _as_dataset(table: pa.Table, features: datasets.Features | None = None) -> datasets.Dataset:
    # A table in memory is never cached, and hashing it for a fingerprint would copy all of it into one array.
    fingerprint = datasets.fingerprint.generate_random_fingerprint()
    return datasets.Dataset(table, datasets.DatasetInfo(features=features), fingerprint=fingerprint)


def _pushed_by_datasets(shards: Sequence[Path]) -> datasets.Dataset:
    rows = _as_dataset(open_shards(shards))
    if not isinstance(rows.features.get("image"), datasets.Image):
        raise ValueError(f"{shards[0]} needs an `image` column, and has: {', '.join(rows.column_names)}")
    column = next((name for name in ("identity", "label") if name in rows.column_names), None)
    identities = rows[column][:] if column else range(len(rows))
    if column and isinstance(rows.features[column], datasets.ClassLabel):
        identities = rows.features[column].int2str(identities)
    rows = rows.select_columns([name for name in rows.column_names if name != "identity"])
    rows = rows.add_column("identity", [*map(str, identities)])
    return _as_dataset(rows.data.table, datasets.Features(rows.features | {"image": PhotoColumn()}))
