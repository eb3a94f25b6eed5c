"""The optional `metadata.csv` beside a folder's photos."""

import logging
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from fc_diffusers.data.tables import read_table

METADATA_NAME = "metadata.csv"
logger = logging.getLogger(__name__)


def read_metadata(folder: Path, photos: Sequence[Path]) -> dict[str, list[str]]:
    """The table's columns, in the order of `photos`. A photo without a row gets empty text."""
    path = folder / METADATA_NAME
    if not path.exists():
        return {}
    table = read_table(path).with_header()
    if "file_name" not in table.cells:
        raise ValueError(f"{path} needs a file_name column, and its header has: {', '.join(table.cells.columns)}")
    names = table.cells["file_name"].map(_comparable)
    table.refuse(names, names.duplicated(), "has a row already")
    known = [_comparable(photo.as_posix()) for photo in photos]
    # Rows may outlive their photos, as when people copy part of a set; but no match at all means wrong names.
    if not names.isin(known).any():
        raise ValueError(f"{path} names none of the folder's photos: file_name must be a path like {known[0]}")
    if (missing := names[~names.isin(known)]).size:
        logger.warning("notice: %s lists %d photos that are not there, such as %s", path, missing.size, missing.iloc[0])
    return table.cells.drop(columns="file_name").set_axis(names).reindex(known, fill_value="").to_dict("list")


def _comparable(name: str) -> str:
    # Windows writes backslashes, and macOS stores accents apart from their letters.
    return unicodedata.normalize("NFC", Path(name.replace("\\", "/")).as_posix())
