"""An experiment's results: JSON, and one HTML file that needs no other."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from tqdm import tqdm

from fc_diffusers import __version__
from fc_diffusers.data.people import People
from fc_diffusers.data.sets import finished_shards
from fc_diffusers.experiments import figures
from fc_diffusers.experiments.design import BASELINE_SET, Experiment, Row
from fc_diffusers.imaging.figures import save_in_all_formats
from fc_diffusers.imaging.sheets import data_uri
from fc_diffusers.runtime.devices import best_device
from fc_diffusers.runtime.folders import write_atomically
from fc_diffusers.synthesis.generate import sheet_of
from fc_diffusers.synthesis.presets import PRESETS
from fc_diffusers.verification.comparison import Comparison
from fc_diffusers.verification.controls import colour_controls
from fc_diffusers.verification.one_threshold import ALL_PHOTOS, OneThreshold, mean_over_seeds
from fc_diffusers.verification.pairs import ScoredPairs
from fc_diffusers.verification.plots import det_plot
from fc_diffusers.verification.protocol import score_people
from fc_diffusers.verification.tables import rate_cells, save_table, seeded_threshold_cells
from fc_diffusers.verification.verifier import ForeheadVerifier

FORMAT_VERSION = 1


def _test_scores(design: Experiment, row: Row, seed: int) -> ScoredPairs:
    return ScoredPairs(**np.load(design.run_folder(row, seed) / "test_scores.npz"))


def _sibling(design: Experiment, row: Row, key: str) -> Row:
    """The row of that key that has the same real people."""
    return next(each for each in design.rows if (each.key, each.people) == (key, row.people))


def _compare(design: Experiment) -> Comparison:
    comparison = Comparison()
    for row in design.rows:
        real, runs = _sibling(design, row, "real"), (_test_scores(design, row, seed) for seed in range(design.seeds))
        comparison.add(row.title, runs, row != real, real.title)
    for title, control in colour_controls(design.data.test, design.tone_blind).items():
        comparison.add(title, [control], paired=False)
    return comparison


def _one_threshold(design: Experiment) -> dict[str, dict[str, dict[str, Any]]]:
    """For each row, its rates in each group."""

    def scored(row: Row, seed: int) -> OneThreshold:
        verifier = ForeheadVerifier.from_pretrained(design.run_folder(row, seed)).to(best_device())
        named = {name: score_people(verifier.compare, design.test_groups[name]) for name in design.groups}
        return OneThreshold({ALL_PHOTOS: _test_scores(design, row, seed), **named})

    rows = tqdm(design.rows, "Scoring the groups", unit="row", delay=3)
    return {row.title: mean_over_seeds([scored(row, seed) for seed in range(design.seeds)]) for row in rows}


def _scaling(design: Experiment, comparison: Comparison) -> Figure:
    """Plots our set's rows, and adds to each its change from the paper's set."""
    panels = defaultdict[int, figures.ScalingPanel](lambda: figures.ScalingPanel({}, {}))
    for row, result in zip(design.rows, comparison.rows, strict=False):
        panel = panels[row.people or len(design.data.real.roster)]
        if row.identities:
            baseline = _sibling(design, row, BASELINE_SET).title
            result["eer_change_from_bspline_vpd_interval_points"] = comparison.change(row.title, baseline)
            panel.scaled[row.identities] = result
        else:
            panel.baselines[row._replace(people=None).title] = result["eer_percent"]
    return figures.scaling_plot(panels)


def _standing_alone(title: str) -> str:
    """A spreadsheet takes a leading plus for a formula."""
    return re.sub(r"^\+", "Real +", title)


def _save_for_papers(folder: Path, results: dict[str, Any], plots: dict[str, Figure]) -> None:
    folder.mkdir(exist_ok=True)
    systems = {_standing_alone(row["title"]): row for row in results["verification"]}
    save_table(rate_cells(systems, "Training data"), folder, "verification")
    if results["one_threshold"]:
        systems = {_standing_alone(title): row for title, row in results["one_threshold"].items()}
        save_table(seeded_threshold_cells(systems, "Training data"), folder, "one_threshold")
    columns = {
        "identities": "d",
        "images": "d",
        "fid": ".1f",
        "kernel_distance": ".4g",
        "diversity": ".1f",
        "ssim": ".3f",
    }
    rows = [[each["title"], *(format(each[key], form) for key, form in columns.items())] for each in results["sets"]]
    save_table([["Set", "Identities", "Images", "FID", "Kernel distance", "Diversity", "SSIM"], *rows], folder, "sets")
    for name, figure in plots.items():
        save_in_all_formats(figure, folder, name)


def write_report(design: Experiment) -> Path:
    out, data = design.out, design.data
    comparison = _compare(design)
    scaling = _scaling(design, comparison) if design.scaling else None
    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "settings": design.fingerprint() | {"seeds": design.seeds},
        "people": {
            name: len(part.roster)
            for name, part in (("train", data.real), ("validation", data.validation), ("test", data.test))
        },
        "sets": [
            {"title": PRESETS[key].title, **json.loads((out / "quality" / f"{key}.json").read_bytes())}
            for key in design.sets
        ],
        "verification": comparison.rows,
        "one_threshold": _one_threshold(design) if design.groups else None,
    }
    write_atomically(out / "results.json", json.dumps(results, indent=1) + "\n")
    det = det_plot(comparison.curves)
    _save_for_papers(out / "paper", results, {"det": det} | ({"scaling": scaling} if scaling else {}))

    shown = [row for row in design.rows if row.name in ("real", BASELINE_SET)]
    verifiers = {row.title: ForeheadVerifier.from_pretrained(design.run_folder(row, 0)) for row in shown}
    synthetic = People.load([out / "sets" / BASELINE_SET])
    examples = figures.deepest_creases(synthetic, 3)
    environment = Environment(
        loader=PackageLoader("fc_diffusers.experiments"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["data_uri"] = data_uri
    page = environment.get_template("report.html").render(
        **results,
        version=__version__,
        det=det,
        threshold_cells=results["one_threshold"] and seeded_threshold_cells(results["one_threshold"], "Training data"),
        scaling=scaling,
        grids={PRESETS[key].title: sheet_of(finished_shards(out / "sets" / key), people=4) for key in design.sets},
        edge_stages=figures.edge_stage_sheet(examples),
        feature_maps=figures.feature_map_sheet(examples, verifiers),
        tsne=figures.identity_map(verifiers[shown[-1].title], data.test, synthetic),
        shown=list(verifiers),
    )
    write_atomically(out / "report.html", page)
    return out / "report.html"
