"""Forehead verification: how alike are the people in two sets of photos?"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from safetensors.torch import load_file
from torch import Tensor, nn
from tqdm import tqdm

from fc_diffusers.hub.checkpoints import check_weights
from fc_diffusers.hub.mixin import HubMixin
from fc_diffusers.imaging.marks import share_a_mark
from fc_diffusers.imaging.photos import Photo, as_batch, as_pixels
from fc_diffusers.imaging.pixels import resize
from fc_diffusers.imaging.preprocessing import CHANNELS, preprocess, tone_blind
from fc_diffusers.imaging.signatures import with_flips
from fc_diffusers.runtime.checks import require_at_least, require_choice, require_readable_version
from fc_diffusers.verification.cohort import Cohort
from fc_diffusers.verification.encoders import ENCODERS
from fc_diffusers.verification.encoders.base import OwnEncoder
from fc_diffusers.verification.encoders.local import Layers
from fc_diffusers.verification.inspection import inspect
from fc_diffusers.verification.matchers import Matcher
from fc_diffusers.verification.verdicts import Verdict, decide, level_of_chance, require_threshold

FORMAT_VERSION = 2
_ENCODE_BATCH, _BLANK_LEVELS = 32, 2
# With the weights, these decide a template.
_TEMPLATE_SETTINGS = ("kind", "height", "width", "preprocessing", "tone_blind", "grid", "reads_flips")
_NOT_OURS = (
    "match takes two batches from this verifier's `encode`. For one template, slice [i : i + 1]. Those of another "
    "verifier, or of its earlier weights, mean nothing to it: encode the photos again"
)


class ForeheadVerifier(HubMixin, ModelMixin, ConfigMixin):
    """Compares foreheads. Its preprocessing and its threshold are saved with its weights.

    Args:
        kind: `local` searches for the best alignment of each pair. The others give one vector an image, compared by
            cosine: `spectral` is made so that shifts do not change it, `embedding` is the paper's FHCVS, `compact` is
            a small one like it, `pooled` is any transformers backbone, and `own` is your network (see `from_network`).
        preprocessing: See `preprocess`.
        tone_blind: Make every image grey, with a mean of 128, first.
        backbone: The config of a transformers model. For `embedding` it is convolutional, or None for the paper's.
        grid: For `embedding` and `compact`: the rows and columns of the feature map that the embedding reads.
        reads_flips: For `embedding`: join the embeddings of a photo's four flips. A model that learned flips as other
            people gets four opinions from them.
        threshold: Scores of at least this count as a match. It gave `threshold_fmr` on validation people.
        backbone_width: For `pooled`: the length of the backbone's output.
        chance_margin: By how much two poor photos must beat their level of chance, for that same FMR.
        layers, doubt: For `local`; see `LocalEncoder`. `compact` has layers too.
        cohort_shape: Of the templates of its `Cohort`, if it has one.
    """

    @register_to_config
    def __init__(
        self,
        kind: str = "local",
        height: int = 64,
        width: int = 192,
        preprocessing: str = "ridges",
        tone_blind: bool = False,
        feature_dim: int = 16,
        backbone: dict[str, Any] | None = None,
        grid: Sequence[int] = (7, 7),
        reads_flips: bool = False,
        threshold: float | None = None,
        threshold_fmr: float | None = None,
        chance_margin: float | None = None,
        format_version: int = FORMAT_VERSION,
        backbone_width: int | None = None,
        layers: Layers | None = None,
        doubt: float = 0,
        cohort_shape: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        require_choice(ENCODERS, kind=kind)
        require_at_least(32, height=height, width=width)
        require_choice(CHANNELS, preprocessing=preprocessing)
        require_readable_version(format_version, FORMAT_VERSION, "this verifier")
        self.network = ENCODERS[kind](self.config)
        self.cohort = Cohort(cohort_shape, self.network.matcher) if cohort_shape else None

    @classmethod
    def from_network(
        cls,
        network: nn.Module,
        height: int = 64,
        width: int = 192,
        preprocessing: str = "pixels",
        tone_blind: bool = False,
    ) -> Self:
        """A verifier around your own network, which is used as it is and not copied. It has no threshold yet.

        Args:
            network: Maps float32 images, (B, C, height, width), to embeddings, (B, D). With `pixels` they are RGB in
                [-1, 1]; `ridges` has one channel, and `bands` three.
        """
        if not isinstance(network, nn.Module) or not network.state_dict():
            raise ValueError(f"a network is a torch.nn.Module that has weights, not {network!r}")
        verifier = cls("own", height, width, preprocessing, tone_blind)
        verifier.network = OwnEncoder(network)
        try:
            length = verifier.encode(np.zeros((height, width, 3), np.uint8)).shape[1]
        except RuntimeError as error:
            shape = (CHANNELS[preprocessing], height, width)
            raise ValueError(f"the network cannot read images of shape {shape}: {error}") from error
        verifier.register_to_config(feature_dim=length)
        return verifier

    @classmethod
    def _load(cls, folder: Path, *arguments: Any, network: nn.Module | None = None, **options: Any) -> Self:
        """Code is never stored, so a verifier of the kind `own` takes a new `network` to load its weights into."""
        config = cls.load_config(str(folder))
        if (config.get("kind") == "own") != (network is not None):
            raise ValueError(
                f"{folder} is not of the kind `own`, so it takes no network"
                if network
                else f"{folder} holds the weights of your own network, and code is never stored: in Python, "
                "load it with ForeheadVerifier.from_pretrained(folder, network=YourNetwork())"
            )
        if network is None:
            return super()._load(folder, *arguments, **options)
        check_weights(folder)
        verifier = cls.from_config(config)
        verifier.network = OwnEncoder(network)
        try:
            verifier.load_state_dict(
                {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}
            )
        except RuntimeError as error:
            raise ValueError(f"{folder} was saved from another network: {error}") from error
        return verifier.eval()

    @property
    def matcher(self) -> Matcher:
        """For the templates of `encode`."""
        return self.cohort or self.network.matcher

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides its templates. A new threshold does not change it."""
        settings = [self.config[name] for name in _TEMPLATE_SETTINGS]
        settings += filter(None, (self.config.layers, self.config.doubt))
        digest = hashlib.sha256(json.dumps(settings).encode())
        for name, tensor in sorted(self.state_dict().items()):
            digest.update(name.encode() + tensor.float().numpy(force=True).tobytes())
        return digest.hexdigest()[:16]

    def set_cohort(self, strangers: Sequence[np.ndarray]) -> None:
        """Level scores against these, or against nobody. That changes their scale, so the threshold is dropped.

        Their templates are saved with the verifier, so one that holds real strangers must not be saved.
        """
        self.cohort = None
        if strangers:
            templates = self.encode(strangers)
            self.cohort = Cohort(templates.shape, self.network.matcher).to(self.device)
            self.cohort.hold(templates)
            self.cohort.sign(self.fingerprint)
            self.register_to_config(format_version=FORMAT_VERSION)
        shape = self.cohort and [*self.cohort.templates.shape]
        self.register_to_config(cohort_shape=shape, threshold=None, threshold_fmr=None, chance_margin=None)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels.to(memory_format=self.network.memory_format))

    def standardize(self, photo: Photo) -> np.ndarray:
        """uint8 at the model's size, and grey if the model is tone-blind."""
        pixels = as_pixels(photo)
        return resize(tone_blind(pixels) if self.config.tone_blind else pixels, self.config.height, self.config.width)

    def to_pixels(self, images: Iterable[np.ndarray]) -> Tensor:
        """Standardized images as the network's input."""
        return torch.from_numpy(np.stack([preprocess(image, self.config.preprocessing) for image in images]))

    def encode(self, photos: Photo | Iterable[Photo]) -> Tensor:
        """Templates for `match`, in float32. That of a blank photo matches nobody."""
        return self._encode(map(self.standardize, tqdm(as_batch(photos), "Encoding", unit="photo", delay=3)))

    @torch.no_grad()
    def _encode(self, standardized: Iterable[np.ndarray]) -> Tensor:
        images = iter(standardized)
        was_training, templates = self.training, []
        self.eval()  # batch statistics would make a score depend on the other photos
        while batch := list(islice(images, _ENCODE_BATCH)):
            pixels = self.to_pixels(batch).to(self.device, self.dtype)
            flips = ((), (3,), (2,), (2, 3)) if self.config.reads_flips else ((),)
            own = torch.cat([self.network.as_templates(self(pixels.flip(sides)).float()) for sides in flips], dim=1)
            # Or any two failed captures would be one person.
            own[[np.ptp(image, axis=(0, 1)).max() <= _BLANK_LEVELS for image in batch]] = 0
            templates.append(self.cohort.levelled(own) if self.cohort else own)
        self.train(was_training)
        if not templates:
            raise ValueError("there are no photos to compare")
        return torch.cat(templates)

    @torch.no_grad()
    def match(self, probes: Tensor | np.ndarray, gallery: Tensor | np.ndarray) -> np.ndarray:
        """Similarities between batches of templates: float32, (probes, gallery)."""
        probes, gallery = self._as_templates(probes), self._as_templates(gallery)
        if probes.shape[1:] != gallery.shape[1:]:
            raise ValueError(_NOT_OURS)
        scores = np.empty((len(probes), len(gallery)), np.float32)
        block = self.matcher.block
        for row in tqdm(range(0, len(probes), block), "Matching", unit="block", delay=3):
            for column in range(0, len(gallery), block):
                part = self.matcher(probes[row : row + block], gallery[column : column + block])
                scores[row : row + block, column : column + block] = part.cpu().numpy()
        return scores

    def _as_templates(self, given: Tensor | np.ndarray) -> Tensor:
        if getattr(given, "ndim", 0) != self.matcher.dimensions:
            raise ValueError(_NOT_OURS)
        templates = torch.as_tensor(given, dtype=torch.float32, device=self.device)
        if self.cohort and not self.cohort.made(templates):
            raise ValueError(_NOT_OURS)
        return templates

    def compare(self, probes: Photo | Iterable[Photo], gallery: Photo | Iterable[Photo]) -> np.ndarray:
        """The similarity of every probe to every gallery photo: higher is more alike."""
        return self.match(self.encode(probes), self.encode(gallery))

    def encode_flips(self, photos: Iterable[Photo]) -> list[Tensor]:
        """Four batches of templates: of the photos, and of their three flips."""
        views = (view for photo in photos for view in with_flips(self.standardize(photo)[None])[:, 0])
        return [*self._encode(views).unflatten(0, (-1, 4)).unbind(1)]

    def scores_and_chance(self, photos: Iterable[Photo]) -> tuple[np.ndarray, np.ndarray]:
        """For every pair of these photos, their similarity, and what strangers' photos of their kind would score."""
        views = self.encode_flips(photos)
        scores = np.stack(np.hsplit(self.match(views[0], torch.cat(views)), len(views)))
        return scores[0], level_of_chance((scores[1:] + scores[1:].mT) / 2)

    def verify(self, first: Photo, second: Photo) -> Verdict:
        """Whether two photos show one person. A whole face is cropped first, and a crop's borders are trimmed.

        Two poor photos must pass the calibrated threshold, and also what strangers' photos of their kind would score.

        Raises:
            ValueError: A photo shows no usable forehead, or holds too little skin detail. The message says what to do.
        """
        require_threshold(self.config)
        one, other = inspect(first, "the first photo"), inspect(second, "the second photo")
        if share_a_mark(one.skin, other.skin):
            raise ValueError("both photos carry the same mark, such as a watermark or a date: use photos without it")
        similarity, chance = (float(each[0, 1]) for each in self.scores_and_chance([one.skin, other.skin]))
        verdict = decide(self.config, similarity, chance, one.flaws, other.flaws)
        verdict.crops = one.skin, other.skin
        faces = (which for which, each in (("first", one), ("second", other)) if each.was_face)
        verdict.notices.extend(f"the {which} photo's forehead was cropped from its face" for which in faces)
        return verdict
