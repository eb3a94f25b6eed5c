"""The files of a report: scores, tables and plots."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from fc_diffusers.data.people import People
from fc_diffusers.data.spreadsheets import write_csv
from fc_diffusers.hub.checksums import sums_of
from fc_diffusers.imaging.figures import FORMATS, save_in_all_formats
from fc_diffusers.imaging.sheets import contact_sheet, save_png, text_tile
from fc_diffusers.runtime.folders import claim_folder, read_manifest, write_atomically, write_manifest
from fc_diffusers.verification.pairs import ScoredPairs
from fc_diffusers.verification.plots import cmc_plot, det_plot, score_plot
from fc_diffusers.verification.score_files import SCORES_NAME
from fc_diffusers.verification.tables import group_cells, one_threshold_cells, rate_cells, save_table

WORST_PAIRS_NAME = "worst_pairs_REAL_PHOTOS.png"
_TABLES, _PLOTS = (
    product(("rates", "groups", "cmc", "one_threshold"), ("csv", "tex")),
    product(("det", "cmc", "histogram"), FORMATS),
)
_EDITABLE = [SCORES_NAME, *map(".".join, (*_TABLES, *_PLOTS))]
_WORST, _TILE = 8, (240, 80)


@contextmanager
def report_folder(folder: Path, kind: str, inputs: dict[str, Any], may_differ: Collection[str] = ()) -> Iterator[None]:
    """Hold a folder for a report. An earlier one is written over, unless its owner has edited it."""
    with claim_folder(folder, kind, inputs, may_differ) as manifest:
        written = manifest.get("files", {})
        now = sums_of(path for name in written if (path := folder / name).is_file())
        if edited := [name for name in now if now[name] != written[name]]:
            raise FileExistsError(f"{folder / edited[0]} has been edited: move it away, or choose another folder")
        write_manifest(folder, kind, inputs)
        yield
        write_manifest(folder, kind, inputs, files=sums_of(path for name in _EDITABLE for path in folder.glob(name)))


def write_test_report(
    folder: Path, results: dict[str, Any], people: People, scored: ScoredPairs, controls: Mapping[str, ScoredPairs]
) -> None:
    name = results["verifier"] or "Verifier"
    # Paths inside the user's folder, and not the way to it.
    files = np.where(
        people.column("file_name") != "", people.column("file_name"), [Path(each).name for each in people.names]
    )
    write_csv(_score_table(people, files, scored), folder / SCORES_NAME)
    write_atomically(folder / "results.json", json.dumps(results, indent=1) + "\n")
    save_table(rate_cells({name: results, **results["controls"]}, "System"), folder, "rates")
    save_table(group_cells(results["groups"]), folder, "groups", text_columns=2)
    if results["one_threshold"]:
        save_table(one_threshold_cells(results["one_threshold"]), folder, "one_threshold")
    ranks = [[str(rank), f"{rate:.2f}"] for rank, rate in enumerate(results["cmc_percent"], 1)]
    save_table([["Rank", "Identified %"], *ranks], folder, "cmc", text_columns=0)
    curves = {title: pairs.metrics for title, pairs in {name: scored, **controls}.items()}
    save_in_all_formats(det_plot(curves), folder, "det")
    save_in_all_formats(cmc_plot(results["cmc_percent"]), folder, "cmc")
    save_in_all_formats(score_plot(scored, (results["at_threshold"] or {}).get("threshold")), folder, "histogram")
    save_png(_worst_pairs(people, files, scored), folder / WORST_PAIRS_NAME)


def _score_table(people: People, files: np.ndarray, scored: ScoredPairs) -> pd.DataFrame:
    assert scored.rows is not None
    columns: dict[str, Any] = {}
    for kind, values in (("id", pd.Categorical(people.identities)), ("file", pd.Categorical(files))):
        columns |= {f"probe_{kind}": values[scored.rows[0]], f"gallery_{kind}": values[scored.rows[1]]}
    return pd.DataFrame(columns | {"genuine": scored.genuine.astype(np.int8), "similarity": scored.scores})


def _worst_pairs(people: People, files: np.ndarray, scored: ScoredPairs) -> Image.Image:
    """The genuine pairs that score lowest, beside the impostor pairs that score highest."""
    assert scored.rows is not None
    order = np.argsort(scored.scores)
    sides = {"One person": order[scored.genuine[order]], "Two people": order[~scored.genuine[order]][::-1]}
    rows: list[list[Image.Image]] = [[] for _ in range(min(_WORST, max(map(len, sides.values()))))]
    for title, pairs in sides.items():
        for place, row in enumerate(rows):
            if place >= len(pairs):
                row += [text_tile([], "white", _TILE)] * 3
                continue
            photos = scored.rows[:, pairs[place]]
            lines = [f"{title}: {scored.scores[pairs[place]]:.3f}", *(name[-32:] for name in files[photos])]
            row.append(text_tile(lines, "dimgray", _TILE, 12))
            row += [ImageOps.pad(Image.fromarray(people.images[photo]), _TILE) for photo in photos]
    sheet = ImageOps.expand(contact_sheet(rows), (0, 28, 0, 0), "white")
    warning = "This sheet holds real photos, unless the test set was generated. Share it only as far as people agreed."
    sheet.paste(text_tile([warning], "firebrick", (sheet.width, 26), 17))
    return sheet


def write_comparison(folder: Path, systems: Mapping[str, ScoredPairs]) -> dict[str, dict[str, Any]]:
    """Several systems in one table and on one DET plot. Returns their summaries."""
    summaries = {name: pairs.summary() for name, pairs in systems.items()}
    scores = sorted(hashlib.sha256(pairs.scores.tobytes()).hexdigest()[:16] for pairs in systems.values())
    earlier = (read_manifest(folder) or {}).get("settings", {}).get("scores", [])
    if not {*earlier} <= {*scores}:
        raise FileExistsError(f"{folder} compares a system that is not among these; add it, or choose another folder")
    with report_folder(folder, "comparison", {"scores": scores}, may_differ=["scores"]):
        save_table(rate_cells(summaries, "System"), folder, "rates")
        save_in_all_formats(det_plot({name: pairs.metrics for name, pairs in systems.items()}), folder, "det")
    return summaries
