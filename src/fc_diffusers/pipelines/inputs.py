"""The forms in which callers give prompts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from fc_diffusers.creases.edges import to_gray
from fc_diffusers.creases.prompt import Prompt
from fc_diffusers.data.photos import to_rgb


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
