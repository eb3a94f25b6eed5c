"""Taking photos of a `Surface`: each with its own brow raise, light, pose and phone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from fc_diffusers.creases.brows import FULL_GAIN
from fc_diffusers.imaging.pixels import LOG_OFFSET
from fc_diffusers.models.amounts import CaptureAmounts
from fc_diffusers.models.capture import PARTS, CaptureModel, bases, describe_captures, posed, warp
from fc_diffusers.models.codecs import PROFILE
from fc_diffusers.models.grain import mirrored, quilted
from fc_diffusers.models.phone import Phone, compress, roll_off, sharpen
from fc_diffusers.models.relief import colour_of
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.models.spectrum import LIGHT, TONE
from fc_diffusers.models.surface import Surface
from fc_diffusers.pipelines.calls import seeded
from fc_diffusers.pipelines.inputs import Shot
from fc_diffusers.runtime.seeds import derive_rng

# How far mates' brow raise, and their light to the right and upward, stray.
_DEVIATIONS = np.array([0.11, 0.35, 0.2])
# At a full raise, the skin above the brows has moved up by this share of half a photo's height.
_LIFT = 0.22
# For one unit of light to the right and upward: the slope of the log brightness, and how far the shine moves.
_SIDE_LIGHT, _SHINE_TRAVEL = (0.2, -0.08), (0.5, -0.7)
_SHINE_RADII, _SHINE, _GLITTER = (0.36, 0.8), 0.07, 4
# The waves of a capture's light that the light's direction stands in for.
_DIRECTED = [PARTS["light"].start, PARTS["light"].start + 4]
# Mates are fitted on turned heads, whose far side is smeared. That overstates how much their skin and focus change.
_TURNED_HEAD_SHARE = 0.5
_HIGHLIGHT_SHARE, _PASSING_SHADING = 0.25, 0.35
# A phone keeps skin's brightest channel under these levels: on average, and where the light is strongest.
_HIGHEST_EXPOSURE, _HIGHEST_LIGHT = math.log(0.94 + LOG_OFFSET), math.log(1.04 + LOG_OFFSET)


def skin_lifted(rows: Any, lifts: Any) -> Any:
    """From how far below a photo's rows their skin has come, if brows are `lifts` higher. Rows run from −1 to 1."""
    return (_LIFT / 2) * lifts * (1.5 + rows)


@dataclass(frozen=True)
class Sittings:
    """A row for each image. An identity's first is taken with no change but those that the caller set.

    Attributes:
        raises, lights: As they are in each image, (B,) and (B, 2).
        captures: See `CaptureModel`; zeros for a first image.
        strangers: The appearances that `mates` take part of their slow shading from.
    """

    shots: Sequence[Shot]
    capture: CaptureModel
    amounts: CaptureAmounts
    mates: list[int]
    raises: np.ndarray
    lights: np.ndarray
    phones: list[Phone]
    captures: Tensor
    strangers: Tensor | None

    @classmethod
    def draw(
        cls,
        skin: SkinModel,
        capture: CaptureModel | None,
        shots: Sequence[Shot],
        amounts: CaptureAmounts | None,
        tones: Tensor,
    ) -> Sittings:
        mates = [index for index, shot in enumerate(shots) if amounts and shot.is_mate]
        capture, amounts = capture or CaptureModel().to(skin.device), amounts or CaptureAmounts.of(0)
        seeds, phones = [shots[index].seed for index in mates], [Phone()] * len(shots)
        settings = np.array([(shot.prompt.identity.brow_raise, 0, 0) for shot in shots])
        scales = _DEVIATIONS * (amounts.brow_raise, amounts.light, amounts.light)
        casts = (tones - skin.centre[TONE])[:, 1:].tolist()
        for index, seed in zip(mates, seeds, strict=True):
            settings[index] += scales * derive_rng(seed, "sitting").standard_normal(3).clip(-2, 2)
            phones[index] = Phone.draw(seed, amounts, casts[index])
        settings = settings.clip((0, -1, -1), 1)
        for own, shot in zip(settings, shots, strict=True):
            own[:] = (own[0] if shot.brow_raise is None else shot.brow_raise), *(shot.light or own[1:])
        captures = capture.draw([shot.seed for shot in shots], amounts)
        captures *= captures.new_tensor(np.isin(range(len(shots)), mates))[:, None]
        captures[:, _DIRECTED] = 0
        strangers = skin.draw_like(seeds, tones[mates]) if mates else None
        return cls(shots, capture, amounts, mates, settings[:, 0], settings[:, 1:], phones, captures, strangers)

    def describe(self) -> list[dict[str, Any]]:
        rows = zip(self.raises.round(3).tolist(), self.lights.round(3).tolist(), self.phones, strict=True)
        return [
            {
                "brow_raise": raised,
                "capture": {"light": light, **own, **{key: round(x, 4) for key, x in phone._asdict().items()}},
            }
            for (raised, light, phone), own in zip(rows, describe_captures(self.captures), strict=True)
        ]

    def photograph(self, surface: Surface, rows: list[int]) -> tuple[Tensor, Tensor]:
        """Images and crease masks. `rows` says whose surface each image shows."""
        config, new = surface.codec.skin.config, self.captures.new_tensor
        size, generators = (config.height, config.width), seeded([shot.seed for shot in self.shots])
        lifts, lights = new(self.raises - [shot.prompt.identity.brow_raise for shot in self.shots]), new(self.lights)
        phones: Any = Phone(*new(self.phones).T)  # with a tensor for each setting

        gains = (FULL_GAIN**lifts)[:, None, None, None]
        gains = gains * self.capture.unevenness(self.captures, self.amounts, surface.depths.shape[2:]).sqrt()
        planes = torch.cat([surface.shaded(rows, gains, lights), surface.depths[rows] * gains], dim=1)
        self._renew_texture(planes, surface, rows)
        detail, masks = self._framed(planes, size, lifts, phones.distance).split((3, 1), dim=1)

        focus = _TURNED_HEAD_SHARE * self.captures[:, PARTS["focus"].start] - 4 * phones.distance
        changed = surface.codec.relief.changed_channels
        detail[:, changed] = sharpen(detail[:, changed], (focus.exp() + phones.sharpening)[:, None, None, None])
        images = roll_off(self._lit(surface, rows, detail, lights, phones))
        if mates := self.mates:
            noise = randn_tensor((len(mates), 1, *size), [generators[index] for index in mates], images.device)
            level = self.captures[mates, PARTS["noise"], None, None].abs() * images[mates].mean((1, 2, 3), keepdim=True)
            noisy = images[mates].addcmul_(noise, level)
            images[mates] = compress(noisy, [self.phones[index].compression for index in mates]).clamp_(0, 1)
        return images, masks.clamp(0, 1)

    def _renew_texture(self, planes: Tensor, surface: Surface, rows: list[int]) -> None:
        renewed = [index for index, shot in enumerate(self.shots) if shot.is_mate or shot.is_redrawn]
        if renewed and self.amounts.grain:
            rngs = [derive_rng(self.shots[index].seed, "grain") for index in renewed]
            fresh = min(1, self.amounts.grain * (1 - float(self.capture.lasting.mean())))
            renew = quilted if surface.codec.relief.quilts_grain else mirrored
            planes[renewed, :3] += renew(surface, [rows[index] for index in renewed], fresh, rngs)

    def _framed(self, planes: Tensor, size: tuple[int, int], lifts: Tensor, distances: Tensor) -> Tensor:
        """The part of each canvas that its photo shows. One that would look past the canvas comes nearer instead."""
        grid = posed(self.captures, *size) * distances.exp()[:, None, None, None]
        grid[:, 1] += skin_lifted(grid[:, 1], lifts[:, None, None])
        shares = [(frame - 1) / (whole - 1) for frame, whole in zip(size[::-1], planes.shape[:1:-1], strict=True)]
        grid *= grid.new_tensor(shares)[:, None, None]
        return warp(planes, grid / grid.abs().amax((1, 2, 3), keepdim=True).clamp(min=1))

    def _lit(self, surface: Surface, rows: list[int], detail: Tensor, lights: Tensor, phones: Any) -> Tensor:
        """From detail to red, green and blue, with each image's tone, slow shading and shine."""
        spectrum, appearance = surface.codec.skin.spectrum, surface.appearance[rows]
        if self.strangers is not None:
            # Shading that lasted would be the easiest thing to match, and it says nothing of a real person.
            share = min(1, _PASSING_SHADING * self.amounts.appearance)
            appearance[self.mates, LIGHT] = appearance[self.mates, LIGHT].lerp(self.strangers[:, LIGHT], share)
        appearance[:, TONE] += torch.stack([math.sqrt(3) * phones.exposure, phones.warmth, phones.tint], dim=1)
        brightest = (appearance[:, TONE] @ spectrum.opponents).amax(1)
        appearance[:, 0] -= math.sqrt(3) * (brightest - _HIGHEST_EXPOSURE).relu()
        headroom = math.sqrt(3) * (_HIGHEST_LIGHT - brightest.clamp(max=_HIGHEST_EXPOSURE))[:, None, None, None]

        places, _, waves = bases(*detail.shape[2:], detail.device)
        centres, radii = (
            (lights * lights.new_tensor(_SHINE_TRAVEL))[..., None],
            places.new_tensor(_SHINE_RADII)[:, None],
        )
        here, before = ((-0.5 * ((places - at) / radii).square().sum(-2)).exp() for at in (centres, 0))
        added = _HIGHLIGHT_SHARE * self.captures[:, PARTS["highlights"]] * (here - here.mean(1, keepdim=True))
        shine = (_SHINE * (here - before) + added).view(-1, 1, *detail.shape[2:])
        slow = (lights * lights.new_tensor(_SIDE_LIGHT)) @ places
        slow += _TURNED_HEAD_SHARE * self.captures[:, PARTS["light"]] @ waves

        field = spectrum.to_planes(spectrum.field_waves(appearance)).addcmul_(shine, colour_of(appearance[:, PROFILE]))
        changed = surface.codec.relief.changed_channels
        field[:, changed].addcmul_(slow.view_as(shine), surface.shadow_colour(rows)[:, changed])
        above = (field[:, :1] - appearance[:, :1, None, None]).relu_()
        field[:, :1] += headroom * (above / headroom).tanh_() - above
        # Shine is made of glints, so the skin looks rougher under it.
        detail[:, changed] *= (_GLITTER * self.amounts.sparkle * shine).clamp_(max=1).exp_()
        return (spectrum.opponents.T @ field.add_(detail).flatten(2)).view_as(field).exp_().sub_(LOG_OFFSET)
