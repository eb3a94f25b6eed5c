"""The optional `metadata.csv` beside a folder's photos."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from fc_diffusers.data.finding import UNREAD_ADVICE, UNREAD_SUFFIXES
from fc_diffusers.data.tables import Table, read_table

_NAME = "metadata.csv"
logger = logging.getLogger(__name__)


def read_metadata(folder: Path, photos: Sequence[str]) -> dict[str, list[str]]:
    """The table's columns, in the order of `photos`. A photo without a row gets empty text."""
    if (path := _find_table(folder)) is None:
        return {}
    table = read_table(path).with_header()
    if "file_name" not in table.cells:
        raise ValueError(f"{path} needs a file_name column, and its header has: {', '.join(table.cells.columns)}")
    names = table.cells["file_name"].map(_comparable)
    table.refuse(names, names.duplicated(), "has a row already")
    known = [_comparable(photo) for photo in photos]
    is_known = names.isin(known)
    # Rows may outlive their photos, as when people copy part of a set; but no match at all means wrong names.
    if not is_known.any():
        raise ValueError(f"{path} names none of the folder's photos: file_name must be a path like {known[0]}")
    if (missing := names[~is_known]).size:
        logger.warning("notice: %s lists %d photos that are not there, such as %s", path, missing.size, missing.iloc[0])
    columns = table.cells.drop(columns="file_name").set_axis(names).reindex(known, fill_value="").to_dict("list")
    if "identity" in columns:
        if unlisted := [photo for photo, identity in zip(photos, columns["identity"], strict=True) if not identity]:
            raise ValueError(
                f"{path} gives no identity for {', '.join(unlisted[:5])} ({len(unlisted)} in all): add their rows, "
                "or if folders name the people, remove the identity column"
            )
        identities = table.cells["identity"]
        unread = names.map(lambda name: PurePosixPath(name).suffix.lower() in UNREAD_SUFFIXES)
        table.refuse(identities, unread & ~identities.isin(columns["identity"]), f"has no photos: {UNREAD_ADVICE}")
        _refuse_merged_ids(table, names[is_known], identities[is_known])
        _refuse_split_ids(table, names[is_known], identities[is_known])
    return columns


def _find_table(folder: Path) -> Path | None:
    alike = sorted(folder.glob("[mM][eE][tT][aA][dD][aA][tT][aA].*"))
    # Windows hides extensions, so people type a second one.
    tables = [path for path in alike if path.name.lower() in (_NAME, f"{_NAME}.csv", f"{_NAME}.txt")]
    if len(tables) > 1:
        raise ValueError(f"{folder} has both {tables[0].name} and {tables[1].name}: keep one")
    if alike and not tables:
        logger.warning("notice: %s is not read; save it as %s", alike[0], _NAME)
    return next(iter(tables), None)


def _refuse_merged_ids(table: Table, names: pd.Series, identities: pd.Series) -> None:
    """A spreadsheet saves the ids 007 and 7 alike, and 1.10 and 1.1. The photos' paths still tell them apart."""
    numbers = pd.to_numeric(identities.str.replace(",", "."), errors="coerce").dropna()
    first_seen: dict[str, str] = {}
    for row, number in numbers.items():
        *folders, stem = PurePosixPath(names[row]).with_suffix("").parts
        for spelling in folders or re.split(r"[_\- ]", stem)[:1]:
            if re.fullmatch(r"\d+(\.\d+)?([eE]\d+)?", spelling) and float(spelling) == number:
                if (other := first_seen.setdefault(identities[row], spelling)) != spelling:
                    problem = (
                        f"is the identity of both {other} and {spelling}, as when a spreadsheet drops zeros: "
                        "write the ids as text, or if they are one person, give them one name"
                    )
                    table.refuse(identities, pd.Series(identities.index == row, identities.index), problem)
                break


def _refuse_split_ids(table: Table, names: pd.Series, identities: pd.Series) -> None:
    """In one folder, Anna and anna are more likely a slip than two people."""
    folders = names.map(lambda name: str(PurePosixPath(name).parent))
    doubtful = identities != identities.groupby([identities.str.casefold(), folders]).transform("first")
    table.refuse(identities, doubtful, "differs from an earlier identity only by case: spell one person one way")


def _comparable(name: str) -> str:
    # Windows writes backslashes, and macOS stores accents apart from their letters.
    return unicodedata.normalize("NFC", Path(name.replace("\\", "/")).as_posix())
