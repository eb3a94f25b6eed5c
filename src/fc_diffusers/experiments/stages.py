"""An experiment's stages. Each resumes by itself, and is finished once its marker exists."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fc_diffusers.data.people import People
from fc_diffusers.evaluation.features import extract_features
from fc_diffusers.evaluation.quality import set_quality
from fc_diffusers.experiments.design import Experiment, Row
from fc_diffusers.runtime.devices import best_device
from fc_diffusers.runtime.folders import open_atomically, write_atomically
from fc_diffusers.runtime.seeds import at_most
from fc_diffusers.synthesis.generate import generate
from fc_diffusers.synthesis.presets import PRESETS
from fc_diffusers.training.generators.run import RECIPES, GeneratorRun
from fc_diffusers.training.verifiers import recipes
from fc_diffusers.training.verifiers.run import VerifierRun
from fc_diffusers.training.verifiers.stages import REAL_STAGE_SHARE, StagePlan, real_stage
from fc_diffusers.training.verifiers.trainer import WEIGHTS_NAME
from fc_diffusers.verification.protocol import score_people

# Rough seconds for one step or image on one core that convolves at REFERENCE_GFLOPS.
REFERENCE_GFLOPS = 500
_STEP_SECONDS = {
    "quick": 0.09,
    "robust": 0.08,
    "local": 0.12,
    "spectral": 0.12,
    "paper": 2.7,
    "backbone": 0.4,
    "ddpm": 0.06,
    "permuteaug": 0.15,
}
_IMAGE_SECONDS, _FEATURE_SECONDS, _START_SECONDS = 0.006, 0.1, 4


@dataclass(frozen=True)
class Stage:
    name: str
    marker: Path
    run: Callable[[], Any]
    seconds: float
    needs: tuple[str, ...] = ()


def list_stages(design: Experiment) -> list[Stage]:
    """In an order that respects their needs, with the longest chain first."""
    out, step_seconds = design.out, _STEP_SECONDS[design.verifier] * design.verifier_steps
    stages = []

    def add(name: str, marker: Path, run: Callable[[], Any], seconds: float, *needs: str) -> None:
        stages.append(Stage(name, marker, run, seconds + _START_SECONDS, needs))

    for kind in ("permuteaug", "ddpm") if "sa-permuteaug" in design.sets else ():
        seconds = design.generator_steps * _STEP_SECONDS[kind]
        add(
            f"generator {kind}",
            out / "generators" / kind / "README.md",
            partial(_train_baseline, design, kind),
            seconds,
        )
    feature_seconds = design.scored_images * _FEATURE_SECONDS
    add("features real", out / "quality" / "real.npy", partial(_real_features, design), feature_seconds)
    for key, size in design.sets.items():
        needs = ["features real", *(("generator permuteaug", "generator ddpm") if key == "sa-permuteaug" else ())]
        seconds = size.get("images_per_identity", 12) * size["identities"] * _IMAGE_SECONDS + feature_seconds
        add(f"set {key}", out / "quality" / f"{key}.json", partial(_make_set, design, key), seconds, *needs)
    for seed in range(design.seeds):
        start, marker = f"start seed {seed}", _real_stage_folder(design, seed) / WEIGHTS_NAME
        if any(row.curriculum for row in design.rows):
            add(start, marker, partial(_train_real_stage, design, seed), REAL_STAGE_SHARE * step_seconds)
        for row in design.rows:
            needs = [*([f"set {row.synthetic}"] if row.synthetic else []), *([start] if row.curriculum else [])]
            seconds = step_seconds * (1 - REAL_STAGE_SHARE * row.curriculum)
            marker = design.run_folder(row, seed) / "test_scores.npz"
            add(f"verifier {row.key} seed {seed}", marker, partial(_train_row, design, row, seed), seconds, *needs)
    return stages


def _train_baseline(design: Experiment, kind: str) -> None:
    people = design.generator_people
    recipe = RECIPES["permuteaug" if kind == "permuteaug" else "photos"]
    if kind == "ddpm":  # new identities are enrolment photos
        people = people.select(people.roles != "probe")
    settings = replace(recipe.settings, max_train_steps=design.generator_steps)
    GeneratorRun(recipe, settings, people, people.only([])).train(design.out / "generators" / kind)


def _real_features(design: Experiment) -> None:
    photos = design.generator_people.images
    features = extract_features(photos[at_most(design.scored_images, len(photos))], design.network, design.size)
    (design.out / "quality").mkdir(exist_ok=True)
    with open_atomically(design.out / "quality" / "real.npy") as file:
        np.save(file, features)


def _make_set(design: Experiment, key: str) -> None:
    generators, sources = design.out / "generators", PRESETS[key].sources
    options: dict[str, Any] = design.sets[key] | {
        "model": design.model,
        "source_model": design.source_model if "diffedges" in sources else None,
    }
    if "ddpm" in sources:
        options |= {"model": generators / "permuteaug", "source_model": generators / "ddpm"}
    folder = generate(design.out / "sets" / key, preset=key, **options)
    real = np.load(design.out / "quality" / "real.npy")
    quality = set_quality(People.load(folder), real, design.network, design.scored_images, design.size)
    write_atomically(design.out / "quality" / f"{key}.json", json.dumps(quality))


def _run(design: Experiment, seed: int) -> VerifierRun:
    recipe = recipes.RECIPES[design.verifier]
    settings = replace(recipe.settings, max_train_steps=design.verifier_steps, seed=seed)
    return VerifierRun(recipe, settings, design.data, design.tone_blind)


def _real_stage_folder(design: Experiment, seed: int) -> Path:
    return design.out / "verifiers" / f"start-seed{seed}" / "real"


def _train_real_stage(design: Experiment, seed: int) -> None:
    stage = real_stage(design.verifier_steps)
    _run(design, seed).trainer().run([stage], {stage.name: _real_stage_folder(design, seed)}, design.data.validation)


def _train_row(design: Experiment, row: Row, seed: int) -> None:
    folder = design.run_folder(row, seed)
    synthetic = People.load([design.out / "sets" / row.synthetic] if row.synthetic else [])
    synthetic = synthetic.only(synthetic.roster[: row.identities])
    data = replace(design.data, synthetic=synthetic, test=People.load([]))
    plan = StagePlan(
        "curriculum" if row.curriculum else "all-at-once", design.identities_per_cycle, row.key == "merged-vpd"
    )
    shared = {real_stage(design.verifier_steps).name: _real_stage_folder(design, seed)}
    verifier = replace(_run(design, seed), data=data, plan=plan, shared_stages=shared).train(folder)
    scored = score_people(verifier.to(best_device()).compare, design.data.test)
    with open_atomically(folder / "test_scores.npz") as file:
        np.savez_compressed(file, **asdict(scored))
    shutil.rmtree(folder / "stages")
