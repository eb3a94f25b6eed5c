"""Taking a verifier through its stages. A finished stage is loaded, not trained again."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from fc_diffusers.data.people import People
from fc_diffusers.hub.checksums import changed_files, write_sums
from fc_diffusers.runtime.folders import write_atomically
from fc_diffusers.runtime.ranks import ranks
from fc_diffusers.runtime.seeds import derive_rng, derive_seed
from fc_diffusers.training.loop import train
from fc_diffusers.training.settings import TrainingSettings
from fc_diffusers.training.state import saved_states
from fc_diffusers.training.verifiers.objective import Student, VerifierObjective
from fc_diffusers.training.verifiers.recipes import VerifierRecipe
from fc_diffusers.training.verifiers.stages import Stage
from fc_diffusers.verification.protocol import score_people

WEIGHTS_NAME = "student.safetensors"


def validation_eer(student: Student, validation: People) -> float:
    return score_people(student.verifier.compare, validation).metrics.eer


@dataclass
class StagedTrainer:
    """Trains one student, stage after stage.

    Attributes:
        real, synthetic: With standardized images.
        roster: Every identity that the student knows, in the order of its classes.
    """

    student: Student
    recipe: VerifierRecipe
    settings: TrainingSettings
    real: People
    synthetic: People
    roster: list[str] = field(default_factory=list)

    def run(self, stages: Sequence[Stage], folders: Mapping[str, Path], validation: People) -> dict[str, float]:
        """Returns the validation EER of each stage that a later one could choose."""
        contenders = {name for stage in stages for name in stage.from_best_of}
        eers, rosters = dict[str, float](), dict[str, list[str]]()
        for stage in stages:
            if stage.from_best_of:
                best = min(stage.from_best_of, key=eers.__getitem__)
                self.roster = rosters[best]
                self._restore(folders[best])
            self._train(stage, folders[stage.name])
            if stage.name in contenders:
                eers[stage.name], rosters[stage.name] = validation_eer(self.student, validation), self.roster
        return eers

    def _train(self, stage: Stage, folder: Path) -> None:
        newcomers = self.synthetic.roster
        if stage.shuffled:
            newcomers = derive_rng(self.settings.seed, "curriculum").permutation(newcomers).tolist()
        newcomers, real = newcomers[: stage.synthetic], self.real if stage.real else self.real.only([])
        known, self.roster = len(self.roster), list(dict.fromkeys(self.roster + real.roster + newcomers))
        seed = derive_seed(self.settings.seed, stage.name)
        torch.manual_seed(seed)
        objective = VerifierObjective(self.student, self.recipe, real, self.synthetic.only(newcomers), self.roster)
        if not (folder / WEIGHTS_NAME).exists():
            folder.mkdir(parents=True, exist_ok=True)
            if stage.places_centres:
                objective.place_centres(known)
            rate = stage.rate * self.settings.learning_rate
            train(objective, replace(self.settings, max_train_steps=stage.steps, learning_rate=rate, seed=seed), folder)
            self._store(folder)
        self._restore(folder)

    def _store(self, folder: Path) -> None:
        if ranks().is_main_process:
            content = save({name: value.contiguous() for name, value in self.student.state_dict().items()})
            write_sums(folder, {WEIGHTS_NAME: hashlib.sha256(content).hexdigest()})
            write_atomically(folder / WEIGHTS_NAME, content)
            for saved in saved_states(folder):
                shutil.rmtree(saved)
        ranks().wait_for_everyone()

    def _restore(self, folder: Path) -> None:
        if changed_files(folder):
            raise ValueError(f"{folder / WEIGHTS_NAME} is damaged: move it away, and its stage is trained again")
        weights = load_file(folder / WEIGHTS_NAME)
        self.student.head.resize(len(weights.get("head.centres", ())))
        self.student.load_state_dict(weights)
        self.student.to(ranks().device).eval()
