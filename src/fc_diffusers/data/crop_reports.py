"""What stands beside a folder's crops: its tables of metadata, the list of problems, and a preview."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from PIL import Image

from fc_diffusers.data.clips import CLIP_COLUMN, clip_of
from fc_diffusers.data.crop_journal import Outcome
from fc_diffusers.data.finding import as_text
from fc_diffusers.data.metadata import read_metadata
from fc_diffusers.imaging.photos import read_photo
from fc_diffusers.imaging.sheets import named_sheet

ORIGINAL_COLUMN = "original_file_name"
_PREVIEWED = 48

# For each folder that has a metadata.csv, its columns for the sources below it, indexed by their paths.
type Tables = dict[PurePosixPath, pd.DataFrame]


def read_tables(faces: Path, sources: Sequence[str]) -> Tables:
    """A folder of splits may have one in each. The top folder always gets one."""
    below: dict[PurePosixPath, list[str]] = {}
    for source in sources:
        for folder in PurePosixPath(source).parents:
            below.setdefault(folder, []).append(source)
    tables = {}
    for folder, own in below.items():
        names = [as_text(PurePosixPath(source).relative_to(folder).as_posix()) for source in own]
        if (columns := read_metadata(faces / folder, names)) or not folder.parts:
            tables[folder] = pd.DataFrame({ORIGINAL_COLUMN: names} | columns, pd.Index(own, dtype=object), dtype=str)
    return tables


def crop_table(folder: PurePosixPath, table: pd.DataFrame, outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    """A row for each crop, with its source's columns."""
    crops = [(source, crop) for source in table.index for crop in outcomes[source].crops]
    names = [as_text(PurePosixPath(crop).relative_to(folder).as_posix()) for _, crop in crops]
    rows = table.loc[[source for source, _ in crops]].reset_index(drop=True)
    rows.insert(0, "file_name", pd.Series(names, dtype=str))
    if any(clips := [*map(clip_of, names)]) and CLIP_COLUMN not in rows:
        rows[CLIP_COLUMN] = clips
    return rows


def problem_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    rows = [(as_text(each.source), each.problem, str(len(each.crops))) for each in outcomes if each.problem]
    return pd.DataFrame(rows, columns=["file_name", "reason", "crops"], dtype=str)


def preview(out: Path, crops: Sequence[str]) -> Image.Image:
    """An even sample, each under its name. It shows crops alone, so it holds no eyes either."""
    sample = [crops[index] for index in np.unique(np.linspace(0, len(crops) - 1, _PREVIEWED).astype(int))]
    return named_sheet([(as_text(crop), read_photo(out / crop)) for crop in sample])
