"""Networks that turn a preprocessed photo into a template, by the `kind` that a verifier's config stores."""

from collections.abc import Callable
from typing import Any

from fc_diffusers.imaging.preprocessing import CHANNELS
from fc_diffusers.verification.encoders.backbones import ConvolutionalBackbone, PooledEncoder
from fc_diffusers.verification.encoders.base import Encoder, OwnEncoder
from fc_diffusers.verification.encoders.compact import CompactEncoder
from fc_diffusers.verification.encoders.fhcvs import FHCVSEncoder, paper_backbone
from fc_diffusers.verification.encoders.local import USUAL_LAYERS, LocalEncoder
from fc_diffusers.verification.encoders.spectral import SpectralEncoder


def _fhcvs(config: Any) -> Encoder:
    if config.backbone is None:
        return FHCVSEncoder(paper_backbone(), 512, tuple(config.grid), config.feature_dim)
    backbone = ConvolutionalBackbone(config.backbone)
    return FHCVSEncoder(backbone, config.backbone["hidden_sizes"][-1], tuple(config.grid), config.feature_dim)


ENCODERS: dict[str, Callable[[Any], Encoder]] = {
    "local": lambda config: LocalEncoder(
        CHANNELS[config.preprocessing], config.feature_dim, config.layers or USUAL_LAYERS, config.doubt
    ),
    "spectral": lambda config: SpectralEncoder(
        CHANNELS[config.preprocessing], config.feature_dim, config.height, config.width
    ),
    "compact": lambda config: CompactEncoder(
        CHANNELS[config.preprocessing], config.layers or USUAL_LAYERS, config.grid, config.feature_dim
    ),
    "embedding": _fhcvs,
    "pooled": lambda config: PooledEncoder(config.backbone, config.backbone_width, config.feature_dim),
    "own": lambda config: OwnEncoder(),
}
