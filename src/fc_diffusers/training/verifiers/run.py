"""From photos to a saved, calibrated verifier."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from fc_diffusers.hub.cards import render_card
from fc_diffusers.hub.provenance import Provenance
from fc_diffusers.imaging.signatures import photo_hashes
from fc_diffusers.runtime.checks import require_at_least
from fc_diffusers.runtime.folders import write_atomically
from fc_diffusers.runtime.ranks import ranks
from fc_diffusers.training.runs import lasting_credit, save_model, training_run
from fc_diffusers.training.settings import TrainingSettings
from fc_diffusers.training.verifiers.calibration import calibrate
from fc_diffusers.training.verifiers.cohorts import cohort_credits, synthetic_cohort
from fc_diffusers.training.verifiers.objective import Student
from fc_diffusers.training.verifiers.recipes import OWN_RECIPE, RECIPES, VerifierRecipe, preset_of
from fc_diffusers.training.verifiers.splits import VerifierData
from fc_diffusers.training.verifiers.stages import Adapting, Stage, StagePlan
from fc_diffusers.training.verifiers.trainer import StagedTrainer
from fc_diffusers.verification.controls import verification_report
from fc_diffusers.verification.protocol import score_people
from fc_diffusers.verification.verifier import ForeheadVerifier

RESULTS_NAME = "results.json"


@dataclass(frozen=True)
class VerifierRun:
    """All that decides a trained verifier.

    Attributes:
        start: The verifier to train, if the recipe is not to build one.
        shared_stages: Folders of stages that other runs have in common with this one, by name.
    """

    recipe: VerifierRecipe
    settings: TrainingSettings
    data: VerifierData
    tone_blind: bool = False
    plan: StagePlan = field(default_factory=StagePlan)
    start: ForeheadVerifier | None = None
    is_fine_tuning: bool = False
    shared_stages: Mapping[str, Path] = field(default_factory=dict)

    def trainer(self) -> StagedTrainer:
        require_at_least(4, train_batch_size=self.settings.train_batch_size)
        torch.manual_seed(self.settings.seed)
        verifier = self.start or self.recipe.build(self.tone_blind)
        if self.recipe.loss == "classes" and verifier.network.matcher.dimensions != 2:
            raise ValueError(
                "the loss `classes` needs one embedding an image, and this verifier has a map: use `pairs`"
            )
        real, synthetic = (part.map(verifier.standardize) for part in (self.data.real, self.data.synthetic))
        return StagedTrainer(Student(verifier, self.recipe.loss), self.recipe, self.settings, real, synthetic)

    def train(self, folder: Path, data_credit: str = "") -> ForeheadVerifier:
        stages = self._stages(folder)
        trainer, data_credit = self.trainer(), lasting_credit(folder, data_credit)
        verifier = trainer.student.verifier
        parent = verifier.config.get("_name_or_path") if self.is_fine_tuning else None
        with training_run(folder, self._describe(stages, verifier), data_credit):
            folders = {stage.name: folder / "stages" / stage.name for stage in stages} | dict(self.shared_stages)
            if stages or not self.recipe.cohort:  # new weights outdate a cohort's templates
                verifier.set_cohort([])
            eers = trainer.run(stages, folders, self.data.validation)
            verifier.to(ranks().device).eval()
            if self.recipe.cohort and verifier.cohort is None:
                verifier.set_cohort(synthetic_cohort())
            results = self._calibrate_and_report(verifier, [*eers.values()])
            if ranks().is_main_process:
                write_atomically(folder / RESULTS_NAME, json.dumps(results, indent=1) + "\n")
            verifier.provenance = self._provenance(verifier.provenance, data_credit)
            verifier.register_to_config(_name_or_path=folder.resolve().name)
            card = render_card(
                "verifier",
                name=folder.resolve().name,
                config=verifier.config,
                data=self.data,
                settings=self.settings.fingerprint() | {"max_train_steps": sum(stage.steps for stage in stages)},
                stages=stages,
                credit=verifier.provenance.credit,
                parent=parent,
                **results,
            )
            save_model(verifier, folder, card)
        return verifier

    def _stages(self, folder: Path) -> list[Stage]:
        recipe, counts = self.recipe, (len(self.data.real.roster), len(self.data.synthetic.roster))
        # A robust run that was begun when those pre-trained goes on so.
        as_begun = Adapting() if (folder / "stages" / "pretrain").is_dir() else None
        adapting = recipe.pretraining.adapting if recipe.pretraining else as_begun
        suits_cycles = not (self.is_fine_tuning or recipe.robust)
        stages = self.plan.stages(self.settings.max_train_steps, *counts, suits_cycles, adapting)
        return [replace(stage, places_centres=True) for stage in stages] if self.is_fine_tuning else stages

    def _describe(self, stages: list[Stage], verifier: ForeheadVerifier) -> dict[str, Any]:
        """What a resumed run must share. A setting that version 0.2 lacked is None while it has its usual value."""
        is_named = isinstance(self.plan.choice, str) and self.plan.choice != "pretrain"
        usual_loss = RECIPES.get(preset_of(verifier), OWN_RECIPE).loss
        return self.settings.fingerprint() | {
            "verifier": self.recipe.config,
            "backbone": self.recipe.backbone and Path(self.recipe.backbone).name,
            "tone_blind": self.tone_blind,
            "curriculum": [self.plan.per_cycle, self.plan.in_order] if is_named and len(stages) > 1 else None,
            "photos": [part.fingerprint() for part in (self.data.real, self.data.synthetic, self.data.validation)],
            "stages": None if is_named else [*map(asdict, stages)],
            "loss": None if self.recipe.loss == usual_loss else self.recipe.loss,
            "robust": self.recipe.robust or None,
            "cohort": self.recipe.cohort or None,
            "pretrained": verifier.fingerprint if self.is_fine_tuning else None,
        }

    def _calibrate_and_report(self, verifier: ForeheadVerifier, cycle_eers: list[float]) -> dict[str, Any]:
        validation, test = self.data.validation, self.data.test
        scored = score_people(verifier.compare, validation)
        thresholds = calibrate(verifier, validation, scored)
        reports = {"validation": verification_report(scored, validation, self.tone_blind)}
        if len(test):
            reports["test"] = verification_report(score_people(verifier.compare, test), test, self.tone_blind)
        return {
            "tone_blind": self.tone_blind,
            "threshold": verifier.config.threshold,
            "threshold_fmr_percent": 100 * verifier.config.threshold_fmr,
            "threshold_by_pairs": thresholds,
            "cycle_validation_eer_percent": [100 * eer for eer in cycle_eers],
            "reports": reports,
        }

    def _provenance(self, inherited: Provenance, data_credit: str) -> Provenance:
        real, synthetic = self.data.real, self.data.synthetic
        own = Provenance(len(real.roster), tuple(photo_hashes(real.images)), (data_credit,))
        joined = Provenance.joined(
            [own, real.provenance, synthetic.provenance, inherited, *[cohort_credits()] * self.recipe.cohort]
        )
        people = own.people or inherited.people or synthetic.provenance.people
        return replace(
            joined, at_risk=(), people=people, calibration=tuple(sorted(photo_hashes(self.data.validation.images)))
        )
