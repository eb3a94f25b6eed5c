"""Score files: the authors' six columns, or a table with a header."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fc_diffusers.data.tables import Table, read_table
from fc_diffusers.evaluation.pairs import ScoredPairs

_AUTHORS_COLUMNS = ("probe_id", "probe_pose", "gallery_id", "gallery_pose", "genuine", "distance")
_LABEL_COLUMNS = (
    "genuine",
    "is_genuine",
    "label",
    "mated",
    "is_mated",
    "same",
    "is_same",
    "target",
    "match",
    "is_match",
)
_ID_COLUMNS = (("probe_id", "gallery_id"), ("probe_identity", "gallery_identity"), ("id1", "id2"))
_DIRECTIONS = {
    "similarity": "similarity",
    "sim": "similarity",
    "distance": "distance",
    "dist": "distance",
    "score": None,
}
_GENUINE = ("1", "1.0", "true", "yes", "genuine", "mated", "same", "match", "target")
_IMPOSTOR = ("0", "0.0", "-1", "false", "no", "impostor", "imposter", "nonmated", "non-mated", "different", "nontarget")
# Scores that do no better than this in either direction do not show which way they point.
_CLEAR_EER = 0.4
logger = logging.getLogger(__name__)


def read_scores(path: Path, direction: str | None) -> ScoredPairs:
    """`direction` is `similarity` or `distance`; None takes it from the file."""
    table = _with_names(read_table(path))
    column = _score_column(table)
    values = _numbers(table, column)
    people = _people(table)
    genuine = _labels(table, people)
    if people is not None and (genuine != (people[0] == people[1])).any():
        logger.warning(
            "notice: labels and identities disagree on some pairs: the labels count, and there is no interval"
        )
        people = None

    direction = direction or next((_DIRECTIONS[word] for word in column.split("_") if _DIRECTIONS.get(word)), None)
    pairs = ScoredPairs(-values if direction == "distance" else values, genuine, people)
    try:
        eer = pairs.metrics.eer
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    if direction is not None:
        if eer > 0.5:
            logger.warning("notice: read as %s, these scores do worse than chance: check --scores", direction)
        return pairs
    if min(eer, 1 - eer) > _CLEAR_EER:
        raise ValueError(
            f"{path} does not say which way {column!r} points: give --scores similarity or --scores distance"
        )
    direction, how = ("similarity", "higher") if eer < 0.5 else ("distance", "lower")
    logger.warning("notice: reading %r as a %s, as genuine pairs score %s; --scores sets this", column, direction, how)
    return pairs if eer < 0.5 else ScoredPairs(-values, genuine, people)


def _with_names(table: Table) -> Table:
    first = table.cells.iloc[0].tolist()
    if len(first) == len(_AUTHORS_COLUMNS) and first[4] in ("0", "1", "0.0", "1.0"):
        return Table(table.path, table.cells.set_axis(_AUTHORS_COLUMNS, axis=1))
    return table.with_header()


def _one_of(table: Table, found: Sequence[str], what: str) -> str:
    if len(found) != 1:
        raise ValueError(
            f"{table.path} needs a header with one column of {what}, and has: {', '.join(table.cells.columns)}"
        )
    return found[0]


def _score_column(table: Table) -> str:
    found = [name for name in table.cells if _DIRECTIONS.keys() & name.split("_")]
    return _one_of(table, found, "scores (similarity, distance or score)")


def _numbers(table: Table, column: str) -> np.ndarray:
    text = table.cells[column]
    # Commas are decimal marks, unless the column also has points.
    decimal = text if text.str.contains(".", regex=False).any() else text.str.replace(",", ".")
    try:
        values = pa.array(decimal).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:  # slower, but finds the line
        values = pd.to_numeric(decimal, errors="coerce").to_numpy(float)
    table.refuse(text, pd.Series(np.isnan(values), text.index), "is NaN or not a number, so it is no score")
    return values


def _people(table: Table) -> np.ndarray | None:
    for first, second in _ID_COLUMNS:
        if first in table.cells and second in table.cells:
            numbers, names = pd.concat([table.cells[first], table.cells[second]]).factorize(sort=True)
            if (alike := names[names.str.lstrip("0").duplicated(keep=False)]).size:
                logger.warning("notice: ids that differ only by leading zeros, like %r, are other people", alike[0])
            return numbers.reshape(2, -1)
    return None


def _labels(table: Table, people: np.ndarray | None) -> np.ndarray:
    found = [name for name in _LABEL_COLUMNS if name in table.cells]
    if not found and people is not None:
        return people[0] == people[1]
    text = table.cells[_one_of(table, found, "labels (genuine or label), or probe_id and gallery_id")].str.lower()
    genuine = text.isin(_GENUINE)
    table.refuse(text, ~genuine & ~text.isin(_IMPOSTOR), "is not a label: write 1 for genuine and 0 for impostor")
    return genuine.to_numpy(bool)
