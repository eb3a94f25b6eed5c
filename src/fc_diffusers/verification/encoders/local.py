"""A map of descriptors of the skin, which is matched by searching for alignment."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from fc_diffusers.verification.encoders.base import Encoder
from fc_diffusers.verification.matchers import Matcher, PatchMatcher

# For each convolution: its width, its kernel's side and its stride.
type Layers = Sequence[Sequence[int]]
USUAL_LAYERS = ((32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1))


def convolutions(channels: int, layers: Layers) -> nn.Sequential:
    stack = nn.Sequential()
    for width, kernel, stride in layers:
        conv = nn.Conv2d(channels, width, kernel, stride, kernel // 2, bias=False)
        stack.extend([conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
        channels = width
    return stack


class LocalEncoder(Encoder):
    """A few convolutions, which give a descriptor for every fourth pixel.

    Args:
        doubt: A descriptor is x/√(|x|² + doubt). Above 0 it can be short, which says that there is nothing to match.
    """

    matcher: Matcher = PatchMatcher()

    def __init__(self, in_channels: int, descriptor_dim: int, layers: Layers = USUAL_LAYERS, doubt: float = 0) -> None:
        super().__init__()
        self.doubt, self.layers = doubt, convolutions(in_channels, layers)
        self.layers.extend(
            [nn.Conv2d(layers[-1][0], descriptor_dim, 3, padding=1, bias=False), nn.BatchNorm2d(descriptor_dim)]
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """Descriptors no longer than 1, (B, D, H/4, W/4)."""
        raw = self.layers(pixels).float()
        return raw * (raw.square().sum(1, keepdim=True) + self.doubt).rsqrt() if self.doubt else F.normalize(raw)

    def as_templates(self, outputs: Tensor) -> Tensor:
        return outputs

    def feature_maps(self, pixels: Tensor) -> Tensor:
        return self.layers[:-2](pixels)
