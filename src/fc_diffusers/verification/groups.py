"""Error rates for each skin tone, and for each value of a metadata column."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import pandas as pd

from fc_diffusers.data.clips import CLIP_COLUMN
from fc_diffusers.data.people import People
from fc_diffusers.verification.pairs import ScoredPairs

SKIN_TONE = "skin tone"
_MOST_VALUES = 12
_NOT_TRAITS = ("identity", "file_name", "original_file_name", "role", "flag", "sample", CLIP_COLUMN)


def _in_thirds(values: pd.Series, names: Sequence[str] = ("", "", "")) -> pd.Series:
    """Each number's third, as text that gives its range."""
    third = ((values.rank(method="min") - 1) * 3 // values.count()).fillna(-1).astype(int)
    titles = {
        key: f"{names[key]}{part.min():.3g} to {part.max():.3g}" for key, part in values.groupby(third) if key >= 0
    }
    return third.map(titles).fillna("").astype(pd.CategoricalDtype([*dict.fromkeys(titles.values()), ""]))


def lightness_by_person(people: People) -> pd.Series:
    """By label: the median CIELAB lightness of a person's photos, which their light and exposure affect too."""
    colours = np.array([np.median(image[::2, ::2], axis=(0, 1)) for image in people.images], np.float32) / 255
    return pd.Series(cv2.cvtColor(colours[None], cv2.COLOR_RGB2Lab)[0, :, 0]).groupby(people.labels).median()


def _tone_thirds(people: People) -> pd.Series:
    return _in_thirds(lightness_by_person(people), ("darker, L* ", "middle, L* ", "lighter, L* ")).iloc[people.labels]


def list_groups(people: People, columns: Sequence[str] | None) -> dict[str, pd.Series]:
    """Each photo's group under each heading. Without `columns`, those that have a few values are taken."""
    if columns is None:
        counts = people.rows.drop(columns=[*_NOT_TRAITS], errors="ignore").nunique()
        columns = counts.index[counts.between(2, _MOST_VALUES)].tolist()
    groups = {SKIN_TONE: _tone_thirds(people)}
    for column in columns:
        if column not in people.rows:
            raise ValueError(f"the photos have no column {column!r}; they have: {', '.join(people.rows)}")
        values = pd.Series(people.column(column))
        numbers = pd.to_numeric(values, errors="coerce")
        is_measurement = values.nunique() > _MOST_VALUES and (numbers.notna() | (values == "")).all()
        groups[column] = _in_thirds(numbers) if is_measurement else values.astype("category")
    return groups


def rates_by_group(
    pairs: ScoredPairs, people: People, groups: pd.Series, threshold: float | None
) -> dict[str, dict[str, Any]]:
    """A trait of people, such as tone, takes pairs within a group, as those are the hard impostors.

    A trait of photos, such as the view, takes the pairs whose probe is in the group, or without roles, either photo.
    """
    assert pairs.rows is not None
    codes, rates = groups.cat.codes.to_numpy(), {}
    is_of_people, has_roles = (codes == codes[people.first_of]).all(), (people.roles != "").any()
    for code, name in enumerate(groups.cat.categories):
        probe, gallery = codes[pairs.rows] == code
        part = pairs.select(probe & gallery if is_of_people else probe if has_roles else probe | gallery)
        if not len(part.scores):
            continue
        rates[name or "not given"] = {
            "people": len(np.unique(people.labels[codes == code])),
            "genuine_pairs": int(part.genuine.sum()),
            "impostor_pairs": int((~part.genuine).sum()),
            **(part.summary() if 0 < part.genuine.mean() < 1 else {"eer_percent": None, "eer_interval_percent": None}),
            "at_threshold": None if threshold is None else part.rates_at(threshold),
        }
    return rates
