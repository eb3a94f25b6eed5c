"""The batches and the loss of one stage of a verifier's training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fc_diffusers.data.images import Images
from fc_diffusers.data.people import People, rows_by_identity
from fc_diffusers.imaging.faults import by_phone, draw_shared_fault
from fc_diffusers.training.augment import add_glints, recapture, smear_far_side
from fc_diffusers.training.loop import Batch
from fc_diffusers.training.verifiers.losses import ClassLoss, PairLoss
from fc_diffusers.training.verifiers.recipes import VerifierRecipe, freeze_edge_detectors
from fc_diffusers.verification.verifier import ForeheadVerifier

_PHOTOS_PER_CENTRE, _MORE_REAL_TURNS = 4, 2
# Shares of images, and then of batches.
_POOR_SHARE, _SMEARED_SHARE = 0.35, 0.4
_ALL_POOR_SHARE, _SHARED_FAULT_SHARE = 0.1, 0.1


class Student(nn.Module):
    """A verifier under its loss, as one module, because distributed training follows one `forward`."""

    def __init__(self, verifier: ForeheadVerifier, loss: str) -> None:
        super().__init__()
        freeze_edge_detectors(verifier)
        self.verifier, network = verifier, verifier.network
        self.head = (
            ClassLoss(verifier.config.feature_dim, 0)
            if loss == "classes"
            else PairLoss(network.matcher, network.temperature)
        )

    def forward(self, pixels: Tensor, labels: Tensor) -> Tensor:
        return self.head(self.verifier(pixels), labels)


def _flipped(image: np.ndarray, flip: int) -> np.ndarray:
    return np.ascontiguousarray(image[:: -1 if flip & 2 else 1, :: -1 if flip & 1 else 1])


def _spoilt(images: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """What all of a batch's strangers have in common cannot tell them apart, so the verifier learns to pass over it."""
    poor_share = 1 if rng.random() < _ALL_POOR_SHARE else _POOR_SHARE
    fault = draw_shared_fault(rng) if rng.random() < _SHARED_FAULT_SHARE else np.asarray
    return [fault(by_phone(image, rng) if rng.random() < poor_share else image) for image in images]


class _Person(NamedTuple):
    label: int
    photos: Images
    is_real: bool


class VerifierObjective:
    """Draws people evenly, whatever their numbers of photos.

    Args:
        real, synthetic: If there are both, each gets half of a batch; in a robust run, the real get three quarters.
        roster: Every identity that the student knows, in the order of its classes.
    """

    def __init__(
        self, student: Student, recipe: VerifierRecipe, real: People, synthetic: People, roster: Sequence[str]
    ) -> None:
        self.model, self.recipe = student, recipe
        self.flips = 4 if recipe.augments else 1
        self.memory_format = student.verifier.network.memory_format
        student.head.resize(self.flips * len(roster))
        classes = {identity: index for index, identity in enumerate(roster)}
        self.groups = [
            [
                _Person(classes[group.identities[rows[0]]], group.images[rows], is_real=group is real)
                for rows in rows_by_identity(group.identities)
            ]
            for group in filter(len, (real, synthetic))
        ]
        self.turns = [self.groups[0]] * _MORE_REAL_TURNS * recipe.robust + self.groups

    @torch.no_grad()
    def place_centres(self, first_new: int) -> None:
        """Put new people's centres where the network sees them. Random ones would undo what it has learned."""
        verifier, head = self.model.verifier.eval(), self.model.head
        if not isinstance(head, ClassLoss):
            return
        for person, photos, _ in (each for group in self.groups for each in group if each.label >= first_new):
            views = [_flipped(photo, flip) for flip in range(self.flips) for photo in photos[:_PHOTOS_PER_CENTRE]]
            embeddings = F.normalize(verifier(verifier.to_pixels(views).to(verifier.device)))
            centres = F.normalize(embeddings.unflatten(0, (self.flips, -1)).mean(1))
            head.centres[person * self.flips : (person + 1) * self.flips] = centres.to(head.centres.device)

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        views = self.model.head.views
        images, labels = [], []
        for slot in range(size // views):
            group = self.turns[slot % len(self.turns)]
            person, photos, is_real = group[rng.integers(len(group))]
            flip = int(rng.integers(4 if self.recipe.augments else 2))
            for index in rng.choice(len(photos), views, replace=len(photos) < views):
                images.append(self._retaken(_flipped(photos[index], flip), is_real, rng))
                labels.append(person * self.flips + flip % self.flips)
        if self.recipe.robust:
            images = _spoilt(images, rng)
        return {"pixels": self.model.verifier.to_pixels(images), "labels": torch.tensor(labels)}

    def _retaken(self, image: np.ndarray, is_real: bool, rng: np.random.Generator) -> np.ndarray:
        if not self.recipe.augments:
            return image
        if is_real or not self.recipe.robust:  # real photos bring their own glints and smears
            return recapture(image, rng)
        image = recapture(add_glints(image, rng), rng)
        return smear_far_side(image, rng) if rng.random() < _SMEARED_SHARE else image

    def loss(self, model: nn.Module, batch: Batch, elapsed: float) -> Tensor:
        return model(batch["pixels"], batch["labels"])

    def preview(self) -> None:
        return None
