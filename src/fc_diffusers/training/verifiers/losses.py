"""What a verifier learns from: pairs, or as in the paper, classes under AdaFace (Kim et al., CVPR 2022)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fc_diffusers.verification.matchers import Matcher

_EPS = 1e-3


class AdaFace(nn.Module):
    """Class logits with a margin that depends on how long each embedding is, against the others of its batch."""

    def __init__(
        self, embedding_dim: int, classes: int, margin: float = 0.4, h: float = 0.333, scale: float = 64
    ) -> None:
        super().__init__()
        self.margin, self.h, self.scale = margin, h, scale
        self.centres = nn.Parameter(F.normalize(torch.empty(classes, embedding_dim).uniform_(-1, 1)))

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        cosine = F.linear(F.normalize(embeddings), F.normalize(self.centres)).clamp(-1 + _EPS, 1 - _EPS)
        lengths = embeddings.detach().norm(dim=1, keepdim=True).clamp(_EPS, 100)
        quality = (self.h * (lengths - lengths.mean()) / (lengths.std() + _EPS)).clamp(-1, 1)
        angle = (cosine.gather(1, labels[:, None]).acos() - self.margin * quality).clamp(_EPS, math.pi - _EPS)
        return self.scale * cosine.scatter(1, labels[:, None], angle.cos() - self.margin * (1 + quality))


def focal_loss(logits: Tensor, labels: Tensor, gamma: float = 2) -> Tensor:
    """Weighs each sample by its own error. The released code weighs the batch's mean, which focuses on nothing."""
    losses = F.cross_entropy(logits, labels, reduction="none")
    return ((1 - (-losses).exp()) ** gamma * losses).mean()


class PairLoss(nn.Module):
    """Images 2i and 2i + 1 are a genuine pair. It keeps nothing for each identity, so there may be millions."""

    views = 2

    def __init__(self, matcher: Matcher, temperature: float) -> None:
        super().__init__()
        self.matcher, self.temperature = matcher, temperature

    def forward(self, templates: Tensor, labels: Tensor) -> Tensor:
        logits = self.matcher(templates[::2], templates[1::2]) / self.temperature
        # One threshold serves everybody, so a genuine pair must beat all of the batch's impostors, not only its own.
        impostors = logits.masked_fill(labels[::2, None] == labels[::2], -1e4).logsumexp((0, 1)) - math.log(len(logits))
        return F.softplus(impostors - logits.diagonal()).mean()

    def resize(self, classes: int) -> None:
        pass


class ClassLoss(AdaFace):
    """The focal loss of AdaFace's logits, with a learned centre for each class."""

    views = 1

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            return focal_loss(super().forward(embeddings.float(), labels), labels)

    def resize(self, classes: int) -> None:
        """Known classes keep their centres, and new ones get random ones."""
        if classes != len(self.centres):
            known = self.centres.data[:classes]
            self.centres = AdaFace(known.shape[1], classes).centres
            self.centres.data[: len(known)] = known
