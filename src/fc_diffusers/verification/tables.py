"""Results as tables: for a terminal, a spreadsheet and LaTeX."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fc_diffusers.data.spreadsheets import write_csv
from fc_diffusers.runtime.folders import write_atomically

# The first row is the header.
type Cells = Sequence[Sequence[str]]
_LATEX_WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}


def _figure(value: float | None, missing: str = "") -> str:
    return missing if value is None else f"{value:.2f}"


def _interval(ends: Sequence[float] | None, missing: str = "") -> str:
    return "{:.2f} to {:.2f}".format(*ends) if ends else missing


def rate_cells(rows: Mapping[str, Mapping[str, Any]], heading: str = "") -> Cells:
    """A row for each named `ScoredPairs.summary()`. A column of intervals that none of them has is left out."""
    columns = [[heading, *rows], ["EER %", *(_figure(row["eer_percent"]) for row in rows.values())]]
    columns.append(["95% interval", *(_interval(row["eer_interval_percent"], "none") for row in rows.values())])
    if any(changes := [row.get("eer_change_from_real_interval_points") for row in rows.values()]):
        columns.append(["Change in EER, paired", *(f"({_interval(each)})" if each else "" for each in changes)])
    for fmr in next(iter(rows.values()))["tmr_percent_at_fmr_percent"]:
        tmrs = (_figure(row["tmr_percent_at_fmr_percent"][fmr], "unresolved") for row in rows.values())
        columns.append([f"TMR % at FMR {fmr}%", *tmrs])
        if any(intervals := [row["tmr_interval_percent_at_fmr_percent"][fmr] for row in rows.values()]):
            columns.append([f"Interval at {fmr}%", *map(_interval, intervals)])
    return list(zip(*columns, strict=True))


def group_cells(groups: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> Cells:
    cells = [["By", "Group", "People", "Genuine", "Impostor", "EER %", "95% interval", "FMR %", "FNMR %"]]
    for heading, rows in groups.items():
        for name, row in rows.items():
            counts = (str(row[key]) for key in ("people", "genuine_pairs", "impostor_pairs"))
            rates = (_figure((row["at_threshold"] or {}).get(key)) for key in ("fmr_percent", "fnmr_percent"))
            cells.append(
                [heading, name, *counts, _figure(row["eer_percent"]), _interval(row["eer_interval_percent"]), *rates]
            )
    return cells


def one_threshold_cells(summary: Mapping[str, Any]) -> Cells:
    """From `OneThreshold.summary()`."""
    cells = [["Group", "Genuine", "Impostor", "EER %", "Own threshold", "FMR %", "FNMR %", "95% interval"]]
    cells[0] += ["Stored: FMR %", "Stored: FNMR %"]
    for name, row in summary["groups"].items():
        own = f"{row['own_threshold']:.3f}{'' if row['resolved'] else ' (too few pairs)'}"
        rates = [_figure(row[key]) for key in ("fmr_percent", "fnmr_percent")] + [
            _interval(row["fnmr_interval_percent"])
        ]
        stored = (_figure((row["at_stored_threshold"] or {}).get(key)) for key in ("fmr_percent", "fnmr_percent"))
        counts = (str(row[key]) for key in ("genuine_pairs", "impostor_pairs"))
        cells.append([name, *counts, _figure(row["eer_percent"]), own, *rates, *stored])
    return cells


def seeded_threshold_cells(systems: Mapping[str, Mapping[str, Mapping[str, Any]]], heading: str) -> Cells:
    """A row for each named `mean_over_seeds`."""
    titles = ("EER %", "FNMR %", "95% interval")
    cells = [[heading, *(f"{name}: {title}" for name in next(iter(systems.values())) for title in titles)]]
    for system, groups in systems.items():
        cells.append([system])
        for row in groups.values():
            cells[-1] += (
                _figure(row["eer_percent"]),
                _figure(row["fnmr_percent"]),
                _interval(row["fnmr_interval_percent"]),
            )
    return cells


def _as_latex(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return rf"\text{_LATEX_WORDS[match[0]]}{{}}" if match[0] in _LATEX_WORDS else "\\" + match[0]

    text = re.sub(r"[\\~^<>|&%$#_{}]", escaped, " ".join(text.split()))
    # After a line break, LaTeX would take these for its options.
    return f"{{{text}}}" if text.startswith(("[", "*")) else text


def latex_table(cells: Cells, text_columns: int = 1) -> str:
    """A `tabular` for the package booktabs."""
    header, *rows = (" & ".join(map(_as_latex, row)) + r" \\" for row in cells)
    alignment = ("l" * text_columns).ljust(len(cells[0]), "r")
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def save_table(cells: Cells, folder: Path, name: str, text_columns: int = 1) -> None:
    """As `name.csv` and `name.tex`."""
    write_csv(pd.DataFrame(cells[1:], columns=cells[0], dtype=str), folder / f"{name}.csv")
    write_atomically(folder / f"{name}.tex", latex_table(cells, text_columns))
