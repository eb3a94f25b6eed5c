"""What a verifier and its training need of a network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fc_diffusers.verification.matchers import CosineMatcher, Matcher


class Encoder(nn.Module):
    """Maps preprocessed photos, (B, C, H, W), to the templates that its `matcher` compares.

    Attributes:
        temperature: Training divides scores by this. It is about as far as strangers' scores stray.
    """

    matcher: Matcher = CosineMatcher()
    memory_format = torch.channels_last
    temperature = 0.03

    def as_templates(self, outputs: Tensor) -> Tensor:
        """What is kept of `forward`'s outputs. An embedding's length matters only to training."""
        return F.normalize(outputs)

    def feature_maps(self, pixels: Tensor) -> Tensor:
        """The last map that still has places, (B, C, h, w), for the paper's figure."""
        raise NotImplementedError


class OwnEncoder(Encoder):
    """Any module that maps images to embeddings."""

    # Much code flattens with `view`, which needs this.
    memory_format = torch.preserve_format

    def __init__(self, module: nn.Module | None = None) -> None:
        super().__init__()
        self.module = module

    def forward(self, pixels: Tensor) -> Tensor:
        if self.module is None:
            raise ValueError("a verifier of the kind `own` needs its network: use ForeheadVerifier.from_network")
        embeddings = self.module(pixels)
        if not isinstance(embeddings, Tensor) or embeddings.ndim < 2 or len(embeddings) != len(pixels):
            found = tuple(embeddings.shape) if isinstance(embeddings, Tensor) else type(embeddings).__name__
            raise ValueError(
                f"the network must map images {tuple(pixels.shape)} to one embedding each, and gave {found}"
            )
        return embeddings.flatten(1)
