"""New identities, and the prompts for their images."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from PIL import Image

from fc_diffusers.checks import require_at_least
from fc_diffusers.creases.drawing import PromptFormat
from fc_diffusers.creases.identity import Identity, draw_identities
from fc_diffusers.creases.prompt import Prompt, mate


class Prompts(list[Prompt]):
    """A list of prompts, identity by identity."""

    @property
    def images(self) -> list[Image.Image]:
        return [prompt.image for prompt in self]

    @property
    def identities(self) -> list[Identity]:
        return list(dict.fromkeys(prompt.identity for prompt in self))


class CreasePromptPipeline:
    """Draws identities as B-spline and Bézier creases. It has no weights and does not import torch.

    Args:
        prompt_format: Leave it out, and each model draws the prompts in the format that it was trained on.
    """

    def __init__(self, prompt_format: PromptFormat | None = None) -> None:
        self.prompt_format = prompt_format

    def __call__(
        self,
        num_identities: int = 1,
        num_images_per_identity: int = 1,
        variation: Any = "cpd",
        seed: int = 0,
        identities: Iterable[Identity] | None = None,
    ) -> Prompts:
        """
        Args:
            variation: How mates differ from an identity's first prompt: `none`, `cpd`, `vpd`, one VPD augmentation's
                name, an imgaug augmenter, a function `(image, rng) -> image`, or a list of these to take in turn.
            seed: With the same seed, a larger request starts with the identities of a smaller one.
            identities: Stored or edited identities to use instead of new ones.
        """
        require_at_least(1, num_identities=num_identities, num_images_per_identity=num_images_per_identity)
        require_at_least(0, seed=seed)
        if identities is None:
            identities = islice(draw_identities(seed), num_identities)
        return Prompts(
            mate(identity, sample, variation, prompt_format=self.prompt_format)
            for identity in identities
            for sample in range(num_images_per_identity)
        )
