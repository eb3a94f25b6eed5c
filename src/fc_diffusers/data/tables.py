"""Delimited text files, as people and spreadsheets save them."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

_NO_ROW = re.compile(r"(sep=.)?\s*")


@dataclass(frozen=True)
class Table:
    """Attributes:
    cells: Trimmed text, so that the id `007` stays `007`. Empty rows and columns are dropped.
    """

    path: Path
    cells: pd.DataFrame

    def with_header(self) -> "Table":
        """The first row as column names, in snake case."""
        names = [re.sub(r"[\W_]+", "_", name.lower()).strip("_") for name in self.cells.iloc[0]]
        if len(set(names)) < len(names):
            raise ValueError(
                f"{self.path} must start with a header of distinct names, not {self.cells.iloc[0].tolist()}"
            )
        return Table(self.path, self.cells.iloc[1:].set_axis(names, axis=1))

    def refuse(self, values: pd.Series, wrong: pd.Series, problem: str) -> None:
        """Name the first line on which `wrong` holds."""
        if wrong.any():
            raise ValueError(f"{self.path}, line {wrong.idxmax() + 1}: {values[wrong].iloc[0]!r} {problem}")


def read_table(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            # Excel may name its separator on a line of its own.
            first_line = next((line for line in file if not _NO_ROW.fullmatch(line)), "")
        # Where a semicolon or a tab separates, commas may be decimal marks.
        delimiter = next((mark for mark in "\t;,|" if mark in first_line), " ")
        columns = [str(index) for index in range(first_line.count(delimiter) + 1)]
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=columns),
            csv.ParseOptions(
                delimiter=delimiter,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: "skip" if _NO_ROW.fullmatch(row.text) else "error",
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
        )
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from error
    except pa.ArrowInvalid as error:
        raise ValueError(f"{path} must hold one table, with nothing above or below it: {error}") from error
    cells = table.to_pandas().apply(lambda column: column.str.replace("\xa0", " ").str.strip())
    filled = cells != ""
    if not filled.any(axis=None):
        raise ValueError(f"{path} is empty")
    return Table(path, cells.loc[filled.any(axis=1), filled.any(axis=0)])
