"""The one table of photos that training and testing read."""

import hashlib
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from fc_diffusers.data.finding import as_text
from fc_diffusers.data.foreheads import locate_set, read_folder
from fc_diffusers.data.images import Images
from fc_diffusers.data.joining import join_identities
from fc_diffusers.data.photo_column import decode_cell
from fc_diffusers.data.sets import set_provenance
from fc_diffusers.data.stored_images import shards_of
from fc_diffusers.hub.provenance import Provenance
from fc_diffusers.imaging.pixels import shrink_to_cover

# None of our presets reads more.
COVER = (224, 224)
# A generated set's largest columns, after its images.
_UNUSED = ("prompt", "curves", "crease_mask", "capture")
_RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(rf"(.+?)({'|'.join(_RELATIONS)}|=)(.*)", re.DOTALL)


def is_condition(text: str) -> bool:
    return bool(_CONDITION.fullmatch(text))


def _meets(rows: pd.DataFrame, condition: str) -> pd.Series:
    """Rows of a set that lacks the column meet it."""
    if not (parts := _CONDITION.fullmatch(condition)):
        raise ValueError(f"{condition!r} is no condition: write it as in sitting=2 or age>=40")
    column, relation, wanted = parts.groups()
    if column not in rows:
        raise ValueError(f"no photo has {condition!r}: their columns are {', '.join(rows)}")
    values = rows[column]
    if relation == "=":
        meets = values == wanted
    else:
        meets = _RELATIONS[relation](*(pd.to_numeric(each, errors="coerce") for each in (values, wanted)))
    if not meets.any():
        raise ValueError(
            f"no photo has {condition!r}: its values include {', '.join(map(repr, values.dropna().unique()[:5]))}"
        )
    return meets | values.isna()


def _decoded(cells: pa.ChunkedArray, row: int) -> np.ndarray:
    return np.asarray(decode_cell(cells[row].as_py()))


@dataclass(frozen=True)
class People:
    """Rows of one or more sets. Selecting, joining and mapping decode nothing.

    Attributes:
        rows: The sets' columns but for images, as text. Rows of a set that lacks a column have NaN in it.
        names: Where each photo came from, for messages.
        originals: The photos at their own size.
        images: The photos as they are worked on: shrunk, and perhaps mapped.
        provenance: The real photos behind those sets that were generated.
    """

    rows: pd.DataFrame
    names: np.ndarray
    originals: Images
    images: Images
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def load(
        cls, photos: Photos, where: Sequence[str] = (), cover: tuple[int, int] = COVER, takes_faces: bool = False
    ) -> People:
        """From folders, sets and datasets. One identity name is one person, in whichever of them it occurs.

        Args:
            where: See `People.where`.
            cover: Larger photos are shrunk until they just have this height and width.
            takes_faces: Photos that are no forehead crops get no notice.
        """
        sources = [photos] if isinstance(photos, str | Path | datasets.Dataset | People) else photos
        folders = {each: locate_set(each) for each in sources if isinstance(each, str | Path)}
        identities = join_identities(folders.values())
        parts = [
            replace(
                cls.of(read_folder(folder, _UNUSED, takes_faces), name, cover, identities[folder]),
                provenance=set_provenance(folder),
            )
            for name, folder in folders.items()
        ]
        for each in sources:
            if isinstance(each, datasets.Dataset | People):
                parts.append(each if isinstance(each, People) else cls.of(each, cover=cover))
            elif not isinstance(each, str | Path):
                raise ValueError(f"photos are given as folders or as datasets, not as {type(each).__name__}")
        return cls.joined(parts).where(where)

    @classmethod
    def of(
        cls,
        foreheads: datasets.Dataset,
        name: str | Path = "",
        cover: tuple[int, int] = COVER,
        identities: Sequence[str] | None = None,
    ) -> People:
        """From a dataset with `image` and `identity`, such as that of `load_foreheads` or a selection of its rows."""
        if missing := {"image", "identity"} - {*foreheads.column_names}:
            raise ValueError(f"the dataset needs the column {missing.pop()}, and has: {', '.join(foreheads.features)}")
        if not isinstance(foreheads.features["image"], datasets.Image):
            raise ValueError("the dataset's `image` column must hold images: cast it to `datasets.Image`")
        table = foreheads.with_format("arrow")[:]
        plain = [key for key, kind in foreheads.features.items() if isinstance(kind, datasets.Value)]
        kept = [key for key in table.column_names if key in (*plain, "identity") and key != "curves"]
        rows = table.select(kept).to_pandas().astype(str).fillna("")
        if identities is not None:
            rows["identity"] = identities
        files = rows["file_name"] if "file_name" in rows else (f"row {index}" for index in range(len(rows)))
        names = np.array([as_text(Path(name) / file) for file in files], str)
        originals = Images(partial(_decoded, table["image"]), np.arange(len(rows)))
        images = originals.map(partial(shrink_to_cover, height=cover[0], width=cover[1]))
        sets = sorted({shard.parent.parent for shard in shards_of(table["image"])})
        return cls(rows, names, originals, images, Provenance.joined([*map(set_provenance, sets)]))

    @classmethod
    def joined(cls, parts: Sequence[People]) -> People:
        if len(parts) == 1:
            return parts[0]
        rows = [pd.DataFrame({"identity": []}, dtype=str), *(part.rows for part in parts)]
        return cls(
            pd.concat(rows, ignore_index=True),
            np.concatenate([np.array([], str), *(part.names for part in parts)]),
            Images.joined([part.originals for part in parts]),
            Images.joined([part.images for part in parts]),
            Provenance.joined([part.provenance for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> np.ndarray:
        return self.rows[name].fillna("").to_numpy(str) if name in self.rows else np.full(len(self), "")

    @cached_property
    def identities(self) -> np.ndarray:
        return self.column("identity")

    @cached_property
    def roles(self) -> np.ndarray:
        """`gallery` or `probe` for each photo, or empty text."""
        return np.char.lower(self.column("role"))

    @cached_property
    def roster(self) -> list[str]:
        """Identities, in the order in which they first occur."""
        return list(dict.fromkeys(self.identities.tolist()))

    @cached_property
    def labels(self) -> np.ndarray:
        """For each photo, its identity's place among the sorted names."""
        return np.unique(self.identities, return_inverse=True)[1].astype(np.int32)

    @cached_property
    def first_of(self) -> np.ndarray:
        """For each photo, the index of its identity's first."""
        return np.unique(self.labels, return_index=True)[1][self.labels]

    @property
    def is_first(self) -> np.ndarray:
        return self.first_of == np.arange(len(self))

    def select(self, kept: np.ndarray) -> People:
        """By a mask, or by indices."""
        rows = self.rows.iloc[kept].reset_index(drop=True)
        return People(rows, self.names[kept], self.originals[kept], self.images[kept], self.provenance)

    def only(self, identities: Iterable[str]) -> People:
        return self.select(np.isin(self.identities, list(identities)))

    def where(self, conditions: Sequence[str]) -> People:
        """The rows that meet every condition: `column=text`, or `column>=number` and the like."""
        people = self
        for condition in conditions:
            people = people.select(_meets(people.rows, condition).to_numpy())
        return people

    def plus(self, other: People) -> People:
        return People.joined([self, other])

    def map(self, transform: Callable[[np.ndarray], np.ndarray]) -> People:
        return replace(self, images=self.images.map(transform))

    def fingerprint(self) -> str:
        digest = hashlib.sha256("\n".join([*self.identities, *self.roles]).encode())
        for image in tqdm(self.images, "Hashing photos", unit="photo", delay=3):
            digest.update(image.tobytes())
        return digest.hexdigest()[:16]


type Source = str | Path | datasets.Dataset | People
type Photos = Source | Sequence[Source]


def rows_by_identity(identities: Iterable[Any]) -> list[list[int]]:
    rows: dict[Any, list[int]] = {}
    for row, identity in enumerate(identities):
        rows.setdefault(identity, []).append(row)
    return list(rows.values())
