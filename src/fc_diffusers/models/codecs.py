"""The two ways between photos and the space that a diffusion model works in.

Photos are (B, 3, H, W) and maps (B, 1, H, W), both in [0, 1]. For either codec, up to the slowest waves:

    appearance = codec.describe(photos)
    photos == codec.decode(codec.encode(photos, appearance), appearance)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from fc_diffusers.creases.edges import FULL_DEPTH
from fc_diffusers.creases.tones import Tone
from fc_diffusers.imaging.pixels import LOG_OFFSET
from fc_diffusers.models.condition import Condition, with_margins
from fc_diffusers.models.relief import ReliefModel, colour_of, relief_of
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.models.spectrum import LIGHT, TONE, SkinSpectrum, skin_spectrum

# Deep creases are many times stronger than skin texture; this brings them near unit size.
_CREASE_SCALE, _SOURCE_SCALE, _RELIEF_SCALE = 0.25, 0.25, 20
PROFILE = slice(LIGHT.stop, None)
# The planes that `FoldCodec` adds to those of `DetailCodec`. The last of them say where a pixel lies.
FOLD_PLANES, PLACE_PLANES = 4, 2


class PixelCodec:
    """The paper's: x₀ = 2·photo − 1. It has no appearance, so tone and light are left to the network."""

    def describe(self, photos: Tensor) -> Tensor:
        return photos.new_zeros(len(photos), 0)

    def draw(self, seeds: Sequence[int], tones: Sequence[Tone | None]) -> Tensor:
        if any(tones):
            raise ValueError("this model works on pixels, as the paper's does, so it cannot be given a skin tone")
        return torch.zeros(len(seeds), 0)

    def tones(self, appearance: Tensor) -> Sequence[str | None]:
        return [None] * len(appearance)

    def encode(self, photos: Tensor, appearance: Tensor) -> Tensor:
        return 2 * photos - 1

    def decode(self, original: Tensor, appearance: Tensor) -> Tensor:
        return ((original + 1) / 2).clamp(0, 1)

    def from_maps(self, maps: Tensor, appearance: Tensor) -> Condition:
        source = (2 * maps - 1).expand(-1, 3, -1, -1)
        return Condition(source, source, appearance, appearance)


@dataclass(frozen=True)
class DetailCodec:
    """Ours: x₀ is the photo's detail (see `spectrum`), and its tone, texture strength and light are conditions."""

    skin: SkinModel

    def describe(self, photos: Tensor) -> Tensor:
        return self.skin.spectrum.describe(photos)

    def draw(self, seeds: Sequence[int], tones: Sequence[Tone | None]) -> Tensor:
        return self.skin.draw(seeds, tones)

    def tones(self, appearance: Tensor) -> Sequence[str | None]:
        """As text, such as `#8d5524`."""
        colours = ((appearance[:, TONE] @ self.skin.spectrum.opponents).exp() - LOG_OFFSET).clamp(0, 1)
        return [f"#{bytes(colour).hex()}" for colour in (255 * colours).round().int().tolist()]

    def encode(self, photos: Tensor, appearance: Tensor) -> Tensor:
        return self.skin.spectrum.detail(photos, appearance)

    def decode(self, original: Tensor, appearance: Tensor) -> Tensor:
        return self.skin.spectrum.compose(original, appearance).clamp(0, 1)

    def from_maps(self, maps: Tensor, appearance: Tensor) -> Condition:
        """The bridge starts from the map's creases, as valleys in the luminance."""
        spectrum = self.skin.spectrum
        waves = spectrum.to_waves(maps) / spectrum.amplitude(appearance, channels=1)
        valleys = spectrum.to_planes(waves) * (-FULL_DEPTH * 3**0.5 * _CREASE_SCALE)
        return self._condition(F.pad(valleys, (0, 0, 0, 0, 0, 2)), [valleys, 2 * maps.sqrt()], appearance)

    def from_photos(self, photos: Tensor, appearance: Tensor) -> Condition:
        """The bridge starts from the detail of `photos`, and leads to other photos that have `appearance`."""
        source = self.encode(photos, self.describe(photos))
        return self._condition(source, [source], appearance)

    def from_appearance(self, appearance: Tensor) -> Condition:
        """For a plain diffusion model, which has no source."""
        size = self.skin.config.height, self.skin.config.width
        return self._condition(appearance.new_zeros(len(appearance), 3, *size), [], appearance)

    def _condition(self, source: Tensor, planes: list[Tensor], appearance: Tensor) -> Condition:
        waves = self.skin.spectrum.field_waves(appearance)
        waves[..., 0, 0] = 0  # the tone
        light = 4 * self.skin.spectrum.to_planes(waves)
        rows, columns = ((whole - frame) // 2 for whole, frame in zip(source.shape[2:], light.shape[2:], strict=True))
        light = F.pad(light, (columns, columns, rows, rows), "replicate")
        return Condition(source, torch.cat([*planes, light], dim=1), appearance, self.skin.centred(appearance))


@dataclass(frozen=True)
class FoldCodec(DetailCodec):
    """As `DetailCodec`, with the creases as a lit relief (see `relief`). An appearance ends in its `PROFILE`.

    Attributes:
        margins: Of the canvas that maps and detail lie on.
    """

    relief: ReliefModel
    margins: tuple[int, int] = (0, 0)

    @property
    def canvas(self) -> SkinSpectrum:
        config = self.skin.config
        return skin_spectrum(config.height, config.width, config.tilt, self.skin.device, self.margins)

    def draw(self, seeds: Sequence[int], tones: Sequence[Tone | None]) -> Tensor:
        return torch.cat([super().draw(seeds, tones), self.relief.draw(seeds)], dim=1)

    def from_maps(self, maps: Tensor, appearance: Tensor) -> Condition:
        """The bridge starts from the shaded relief, and the denoiser makes skin of it."""
        canvas, profiles = self.canvas, appearance[:, PROFILE]
        relief = relief_of(canvas, maps, profiles)
        shading = relief.shading
        waves = canvas.without_field(canvas.to_waves(shading)) * colour_of(profiles)
        source = canvas.to_planes(waves / canvas.amplitude(appearance))
        condition = self._condition(source, [_SOURCE_SCALE * source[:, :1], 2 * maps.sqrt()], appearance)
        planes = [condition.planes, _RELIEF_SCALE * shading, _RELIEF_SCALE * relief.hollows, self._places(maps)]
        return replace(condition, planes=torch.cat(planes, dim=1), baseline=source)

    @staticmethod
    def shading_in(condition: Condition) -> Tensor:
        """The relief's shading, in log brightness, that `from_maps` worked out."""
        return condition.planes[:, -FOLD_PLANES, None] / _RELIEF_SCALE

    def _places(self, maps: Tensor) -> Tensor:
        """Where on a forehead each pixel lies, as skin by the brows is not that by the temples."""
        sides = (torch.linspace(-1.5, 1.5, side, device=maps.device) for side in self.skin.spectrum.frequency.shape)
        places = torch.stack(torch.meshgrid(*sides, indexing="ij"))[None]
        return with_margins(places, self.margins).expand(len(maps), -1, -1, -1)


type Codec = PixelCodec | DetailCodec
