"""What each command does. Each imports what it needs as it starts, which keeps `--help` and wrong arguments instant."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fc_diffusers.cli.tables import align, format_quality, format_rates, format_test


def generate(capture: list[tuple[str, float]], **options: Any) -> None:
    """Write a dataset of new identities, with a card and a contact sheet. Run it again to resume."""
    from fc_diffusers.data.sets import SHEET_NAME
    from fc_diffusers.synthesis.generate import generate

    out = generate(**options, capture=dict(capture), distributed=int(os.getenv("WORLD_SIZE", "1")) > 1)
    if os.getenv("RANK", "0") == "0":
        print(f"The set is in {out}; see {out / SHEET_NAME}")


def crop(faces: Path, out: Path) -> None:
    """Crop the forehead from every photo and video of a face in a folder. Run it again to resume."""
    from fc_diffusers.data.crops import PROBLEMS_NAME, crop_faces
    from fc_diffusers.data.finding import PREVIEW_NAME

    done = crop_faces(faces, out)
    if not done.crops:
        raise ValueError(f"none of the {done.files} files in {faces} gave a crop; {out / PROBLEMS_NAME} says why")
    print(f"{len(done.crops)} crops from {done.files} files are in {out}; see {out / PREVIEW_NAME}")
    if done.problems:
        print(f"{len(done.problems)} of the files had a problem; {out / PROBLEMS_NAME} lists them")


def _show_crops(crops: Sequence[tuple[str, Any]], path: Path | None) -> None:
    if path and crops:
        from fc_diffusers.imaging.sheets import named_sheet, save_png

        save_png(named_sheet(crops), path)


def prepare(photos: Path, out: Path) -> None:
    """Check a folder of photos, extract their edges, and write a dataset and a preview."""
    from fc_diffusers.data.finding import PREVIEW_NAME
    from fc_diffusers.data.prepare import prepare
    from fc_diffusers.runtime.folders import read_manifest

    counts = (read_manifest(prepare(photos, out)) or {})["settings"]
    print(f"{counts['photos']} photos of {counts['identities']} identities are in {out}; see {out / PREVIEW_NAME}")


def verify(first: Path, second: Path, model: str, show_crops: Path | None, as_json: bool) -> None:
    """Say whether two photos, of faces or of foreheads, show the same person. For research only."""
    from fc_diffusers.imaging.photos import read_photo

    photos = read_photo(first), read_photo(second)
    from fc_diffusers.verification.verifier import ForeheadVerifier

    verdict = ForeheadVerifier.from_pretrained(model).verify(*photos)
    _show_crops([*zip((first.name, second.name), verdict.crops, strict=True)], show_crops)
    print(json.dumps(verdict._asdict()) if as_json else verdict)


def score(files: list[Path], scores: str | None, plot: Path | None, as_json: bool) -> None:
    """Error rates from scores: a table with a header, or the authors', Bob's, pyeer's or Kaldi's format."""
    from fc_diffusers.verification.score_files import read_scores

    pairs = read_scores(files, scores)
    summary = pairs.summary()
    if plot is not None:
        from fc_diffusers.imaging.figures import save_figure
        from fc_diffusers.verification.plots import det_plot

        save_figure(det_plot({files[0].name: pairs.metrics}), plot)
    print(json.dumps(summary) if as_json else format_rates({"Scores": summary}))


def test(as_json: bool, **options: Any) -> None:
    """Measure a verifier on a folder of people: error rates, identification, and rates by skin tone and metadata."""
    from fc_diffusers.verification.reports import WORST_PAIRS_NAME
    from fc_diffusers.verification.testing import evaluate_verifier

    results = evaluate_verifier(**options)
    print(json.dumps(results) if as_json else format_test(results))
    if options["output"] and not as_json:
        print(
            f"\nScores, tables and plots are in {options['output']}. Its {WORST_PAIRS_NAME} shows some of the photos."
        )


def report(out: Path, files: list[Path], names: list[str] | None, scores: str | None) -> None:
    """Put several systems in one table and on one DET plot, as CSV, LaTeX, PDF, SVG and PNG."""
    from fc_diffusers.verification.reports import write_comparison
    from fc_diffusers.verification.score_files import SCORES_NAME, read_scores
    from fc_diffusers.verification.tables import rate_cells

    files = [file / SCORES_NAME if file.is_dir() else file for file in files]
    names = names or [file.resolve().parent.name if file.name == SCORES_NAME else file.stem for file in files]
    if not len(names) == len({*names}) == len(files):
        raise ValueError(f"give --names with {len(files)} different names, one for each score file")
    systems = {name: read_scores([file], scores) for name, file in zip(names, files, strict=True)}
    print(f"{align(rate_cells(write_comparison(out, systems)))}\n\nThe table and the plot are in {out}")


def enrol(
    gallery: Path,
    photos: Path | None,
    where: list[str],
    remove: list[str],
    model: str,
    skip_refused: bool,
    show_crops: Path | None,
) -> None:
    """Add a folder of people to a gallery file, which is made if it is new; or remove people from it."""
    if not (photos or remove):
        raise ValueError("give PHOTOS to add, or --remove")
    from fc_diffusers.verification.gallery import Gallery
    from fc_diffusers.verification.verifier import ForeheadVerifier

    verifier = ForeheadVerifier.from_pretrained(model)
    enrolled = Gallery.load(gallery, verifier) if gallery.exists() else Gallery(verifier)
    for identity in remove:
        enrolled.remove(identity)
    if photos:
        enrolled.enrol(photos, where, skip_refused)
    print(f"{len(enrolled)} people are in {enrolled.save(gallery)}")
    _show_crops(enrolled.last_crops, show_crops)


def search(gallery: Path, photo: Path, top: int, model: str, show_crops: Path | None, as_json: bool) -> None:
    """List the enrolled people who are most like a photo. For research only."""
    from fc_diffusers.verification.gallery import Gallery
    from fc_diffusers.verification.verifier import ForeheadVerifier

    enrolled = Gallery.load(gallery, ForeheadVerifier.from_pretrained(model))
    found = enrolled.search(photo, top)
    _show_crops(enrolled.last_crops, show_crops)
    rows = [
        (each.identity, f"{each.similarity:.3f}", {True: "yes", False: "no", None: ""}[each.match]) for each in found
    ]
    print(
        json.dumps([each._asdict() for each in found])
        if as_json
        else align([("Identity", "Similarity", "Match"), *rows])
    )


def export(folder: Path, out: Path) -> None:
    """Write a set as a folder of images for each identity, with metadata.csv. Run it again to resume."""
    from fc_diffusers.data.export import export_set

    print(f"The images are in {export_set(folder, out)}")


def evaluate(as_json: bool, **options: Any) -> None:
    """Measure a set's realism and audit its identities. A generated set gets the results on its card."""
    from fc_diffusers.data.sets import AUDIT_PLOT_NAME, is_generated
    from fc_diffusers.evaluation.audit_report import audit_rows
    from fc_diffusers.evaluation.quality import evaluate_set

    results = evaluate_set(**options)
    legend = "Brackets run from the 5th to the 95th percentile, around the median."
    legend += "\n\n" + align([(f"{question.capitalize()}?", text) for question, text in results["verdicts"].items()])
    legend += "\n" if options["training"] else "\n\nTo measure privacy, give the generator's photos as --training."
    if is_generated(options["folder"]):
        legend += (
            f"\nThese results are now on the set's card, with their plots in {options['folder'] / AUDIT_PLOT_NAME}."
        )
    table = align([("Identity audit", "This set", "Real people"), *audit_rows(results["audit"])])
    print(json.dumps(results) if as_json else f"{format_quality(results)}\n\n{table}\n\n{legend}")


def experiment(dry_run: bool, **options: Any) -> None:
    """Make the paper's tables and figures for your data, as one HTML report. Run it again to resume."""
    from fc_diffusers.experiments.design import Experiment
    from fc_diffusers.experiments.run import describe_work, run_experiment

    design = Experiment.from_options(**options)
    print(describe_work(design), flush=True)
    if not dry_run:
        print(f"The report is {run_experiment(design)}")


def convert(checkpoint: Path, out: Path, data_credit: str) -> None:
    """Turn the authors' Edge2FC or FHCVS checkpoint into a model that this package loads."""
    from fc_diffusers.convert.checkpoint import convert_checkpoint

    print(f"The model is in {convert_checkpoint(checkpoint, out, data_credit)}")


def publish(**options: Any) -> None:
    """Upload a model or a set to the Hugging Face Hub, in private unless you say otherwise."""
    from fc_diffusers.data.publishing import publish

    print(f"Published at {publish(**options)}")


def studio(**options: Any) -> None:
    """Draw identities and compare photos in a web page that only this machine can open."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise ValueError('the studio needs FastAPI and uvicorn: in the checkout, run pip install ".[studio]"')
    from fc_diffusers.studio.server import serving

    with serving(**options) as address, suppress(KeyboardInterrupt):
        print(f"The studio is at {address}; Ctrl+C stops it", flush=True)
        while True:
            time.sleep(1)
