"""AdaFace (Kim et al., CVPR 2022) and the focal loss."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
