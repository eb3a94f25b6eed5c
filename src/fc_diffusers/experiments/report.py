"""An experiment's results: JSON, and one HTML file that needs no other."""

import base64
import json
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

from fc_diffusers import __version__
from fc_diffusers.data.folders import write_atomically
from fc_diffusers.data.people import People
from fc_diffusers.data.sets import finished_shards
from fc_diffusers.evaluation.pairs import ScoredPairs, interval_percent
from fc_diffusers.evaluation.plots import det_plot
from fc_diffusers.evaluation.rates import VerificationMetrics
from fc_diffusers.evaluation.verification import colour_controls
from fc_diffusers.experiments import figures
from fc_diffusers.experiments.design import ROWS, SETS, Experiment
from fc_diffusers.models.verifier import ForeheadVerifier
from fc_diffusers.synthesis.generate import sheet_of
from fc_diffusers.synthesis.presets import PRESETS

FORMAT_VERSION = 1
# The paper's best row, which its figures show.
_SHOWN = "bspline-vpd"


def _row(title: str, runs: Sequence[dict[str, Any]], replicates: np.ndarray, real: np.ndarray | None) -> dict[str, Any]:
    tmrs = {
        fmr: [run["tmr_percent_at_fmr_percent"][fmr] for run in runs] for fmr in runs[0]["tmr_percent_at_fmr_percent"]
    }
    return runs[0] | {
        "title": title,
        "eer_percent": float(np.mean([run["eer_percent"] for run in runs])),
        "eer_percent_by_seed": [run["eer_percent"] for run in runs],
        "eer_interval_percent": interval_percent(replicates),
        "eer_change_from_real_interval_points": None if real is None else interval_percent(replicates - real),
        "tmr_percent_at_fmr_percent": {
            fmr: None if None in each else float(np.mean(each)) for fmr, each in tmrs.items()
        },
    }


def _verification(design: Experiment) -> tuple[list[dict[str, Any]], Figure]:
    """Table 2 and the DET plot. Only one run's scores are in memory at a time."""
    table, real = [], None
    curves: dict[str, list[VerificationMetrics]] = {}
    for row in ROWS:
        summaries, replicates, curves[row.title] = [], [], []
        for seed in range(design.seeds):
            with np.load(design.run_folder(row, seed) / "test_scores.npz") as arrays:
                run = ScoredPairs(**arrays)
            summaries.append(run.summary())
            replicates.append(run.resampled_eers)
            curves[row.title].append(run.metrics)
        table.append(_row(row.title, summaries, np.mean(replicates, axis=0), real))
        real = np.mean(replicates, axis=0) if real is None else real
    for title, control in colour_controls(design.data.test, design.tone_blind).items():
        table.append(_row(title, [control.summary()], control.resampled_eers, None))
        curves[title] = [control.metrics]
    return table, det_plot(curves)


def _data_uri(picture: Image.Image | Figure) -> str:
    content = BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(content, format="png")
    else:
        picture.save(content, "PNG")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def write_report(design: Experiment) -> Path:
    out, data = design.out, design.data
    verification, det = _verification(design)
    results = {
        "format_version": FORMAT_VERSION,
        "settings": design.fingerprint() | {"seeds": design.seeds},
        "people": {
            name: len(part.roster)
            for name, part in (("train", data.real), ("validation", data.validation), ("test", data.test))
        },
        "sets": [
            {"title": PRESETS[key].title, **json.loads((out / "quality" / f"{key}.json").read_bytes())} for key in SETS
        ],
        "verification": verification,
    }
    write_atomically(out / "results.json", json.dumps(results, indent=1) + "\n")

    shown = [row for row in ROWS if row.key in ("real", _SHOWN)]
    verifiers = {row.title: ForeheadVerifier.from_pretrained(design.run_folder(row, 0)) for row in shown}
    synthetic = People.load([out / "sets" / _SHOWN])
    examples = figures.deepest_creases(synthetic, 3)
    environment = Environment(
        loader=PackageLoader("fc_diffusers.experiments"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["data_uri"] = _data_uri
    page = environment.get_template("report.html").render(
        **results,
        version=__version__,
        det=det,
        grids={PRESETS[key].title: sheet_of(finished_shards(out / "sets" / key), people=4) for key in SETS},
        edge_stages=figures.edge_stage_sheet(examples),
        feature_maps=figures.feature_map_sheet(examples, verifiers),
        tsne=figures.identity_map(verifiers[shown[-1].title], data.test, synthetic),
        shown=list(verifiers),
    )
    write_atomically(out / "report.html", page)
    return out / "report.html"
