"""The forms in which callers give prompts and skin tones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor
from torch import Tensor

from fc_diffusers.creases.edges import to_gray
from fc_diffusers.creases.prompt import Prompt
from fc_diffusers.data.photos import to_rgb
from fc_diffusers.models.skin import Tone


def list_prompts(prompts: Any) -> list[Prompt | np.ndarray]:
    """One prompt or bare map, or a batch of them, as `Prompt`s and grey uint8 arrays."""
    if isinstance(prompts, Prompt):
        return [prompts]
    if isinstance(prompts, Image.Image):
        return [to_gray(np.asarray(to_rgb(prompts)))]
    if isinstance(prompts, Tensor):
        planes = prompts.detach().cpu()
        planes = planes.movedim(-3, -1) if planes.ndim > 2 and planes.shape[-3] in (1, 3) else planes
        prompts = (planes.float() if planes.is_floating_point() else planes).numpy()
    if isinstance(prompts, np.ndarray) and (prompts.ndim <= 2 or (prompts.ndim == 3 and prompts.shape[2] in (1, 3, 4))):
        return [_as_gray(prompts)]
    if isinstance(prompts, Sequence | np.ndarray) and not isinstance(prompts, str | bytes):
        return [prompt for item in prompts for prompt in list_prompts(item)]
    raise ValueError(
        f"prompts must come from CreasePromptPipeline, or be images or arrays, not {type(prompts).__name__}"
    )


def _as_gray(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind in "fb":
        if not ((pixels >= 0) & (pixels <= 1)).all():
            raise ValueError(f"a float edge map must lie in [0, 1], and this spans {pixels.min()} to {pixels.max()}")
        pixels = (pixels * 255.0).round().astype(np.uint8)
    if pixels.ndim == 3:
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]
    return to_gray(pixels)


def list_tones(skin_tone: Any, count: int) -> list[Tone]:
    """One colour, or one for each prompt: 8-bit (r, g, b), or text such as `#8d5524`."""
    single = isinstance(skin_tone, str) or np.ndim(skin_tone) == 0 or isinstance(skin_tone[0], int | float | np.number)
    tones = [_as_tone(skin_tone)] * count if single else [_as_tone(colour) for colour in skin_tone]
    if len(tones) != count:
        raise ValueError(f"got {len(tones)} skin tones for {count} prompts")
    return tones


def _as_tone(colour: Any) -> Tone:
    rgb = np.asarray(ImageColor.getcolor(colour, "RGB") if isinstance(colour, str) else colour)
    if rgb.shape != (3,) or not 0 <= rgb.min() <= rgb.max() <= 255 or (rgb.dtype.kind == "f" and rgb.max() <= 1):
        raise ValueError(f"a skin tone is (r, g, b) from 0 to 255, or text such as '#8d5524', not {colour!r}")
    red, green, blue = rgb.round().astype(int).tolist()
    return red, green, blue
