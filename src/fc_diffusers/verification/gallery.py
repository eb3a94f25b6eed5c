"""Enrolled people, to search among."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save

from fc_diffusers.data.people import People, Photos
from fc_diffusers.imaging.photos import Photo, as_batch
from fc_diffusers.runtime.checks import require_at_least, require_readable_version
from fc_diffusers.runtime.folders import open_atomically
from fc_diffusers.verification.inspection import Flaws, inspect
from fc_diffusers.verification.verdicts import decide, level_of_chance
from fc_diffusers.verification.verifier import ForeheadVerifier

FORMAT_VERSION = 1
_KIND, _MOST_SHOWN = "forehead gallery", 96
# By fingerprint: where to find weights that were once bundled under another's name.
_EARLIER_WEIGHTS = {
    "fc92a2a33f095105": "which is now called verifier-plain",
    "f417215f38fd15eb": "which is in the project's history: run `git worktree add earlier 4aca5d6`, and name "
    "earlier/src/fc_diffusers/checkpoints/verifier-synthetic",
}
logger = logging.getLogger(__name__)


class Candidate(NamedTuple):
    """An enrolled person, as a search found them.

    Attributes:
        similarity: That of the person's best photo.
        match: Whether that passes as in `verify`; None if the verifier has no threshold.
    """

    identity: str
    similarity: float
    match: bool | None


class _Entry(NamedTuple):
    identity: str
    template: torch.Tensor
    flaws: Flaws


class Gallery:
    """The templates of enrolled photos. They are biometric data, though the photos themselves are not kept.

    Attributes:
        last_crops: The foreheads that the last call used, with their names; of many, the first 96. They are not saved.

    Example:
        >>> gallery = Gallery(ForeheadVerifier.from_pretrained("verifier-small")).enrol("photos")
        >>> gallery.search("first.png", top=1)
        [Candidate(identity='007', similarity=0.21, match=True)]
    """

    def __init__(self, verifier: ForeheadVerifier) -> None:
        self.verifier, self._fingerprint = verifier, verifier.fingerprint
        self._entries: list[_Entry] = []
        self.last_crops: list[tuple[str, np.ndarray]] = []

    @property
    def identities(self) -> list[str]:
        return list(dict.fromkeys(entry.identity for entry in self._entries))

    def __len__(self) -> int:
        """The number of people."""
        return len(self.identities)

    def __contains__(self, identity: object) -> bool:
        return identity in self.identities

    def add(self, identity: str, photos: Photo | Iterable[Photo]) -> Self:
        """Enrol a person, or add photos of one. If `verify` would refuse any of them, nothing is added."""
        if not isinstance(identity, str) or not identity:
            raise ValueError(f"an identity is a name, as text, not {identity!r}")
        given = enumerate(as_batch(photos), 1)
        return self._add((identity, photo, f"photo {number} of {identity!r}") for number, photo in given)

    def enrol(self, photos: Photos, where: Sequence[str] = (), skip_refused: bool = False) -> Self:
        """Add everybody in a folder, a set or a dataset. `where`, such as `["role=gallery"]`, selects photos.

        If `verify` would refuse a photo, nothing is added; with `skip_refused`, the others are, and it gets a notice.
        """
        people = People.load(photos, where, takes_faces=True)
        named = zip(people.identities.tolist(), people.originals, people.names.tolist(), strict=True)
        return self._add(named, skip_refused)

    def _add(self, photos: Iterable[tuple[str, Photo, str]], skip_refused: bool = False) -> Self:
        self._require_same_weights()
        found, self.last_crops = [], []

        def inspected() -> Iterator[np.ndarray]:
            for identity, photo, name in photos:
                try:
                    skin, flaws, _ = inspect(photo, name)
                except ValueError as error:
                    if not skip_refused:
                        raise
                    logger.warning("notice: not enrolled: %s", error)
                else:
                    found.append((identity, flaws))
                    if len(found) <= _MOST_SHOWN:
                        self.last_crops.append((name, skin))
                    yield skin

        templates = self.verifier.encode(inspected()).cpu()
        known: dict[str, list[torch.Tensor]] = {}
        for entry in self._entries:
            known.setdefault(entry.identity, []).append(entry.template)
        for (identity, flaws), template in zip(found, templates, strict=True):
            # So enrolling a folder again adds only its new photos.
            if not any(torch.allclose(template, each, atol=1e-3) for each in known.get(identity, ())):
                self._entries.append(_Entry(identity, template, flaws))
        return self

    def remove(self, identity: str) -> Self:
        if identity not in self:
            raise ValueError(f"{identity!r} is not in the gallery")
        self._entries = [entry for entry in self._entries if entry.identity != identity]
        return self

    def search(self, photo: Photo, top: int = 5) -> list[Candidate]:
        """The `top` most similar people, best first. A photo that `verify` would refuse raises `ValueError`."""
        require_at_least(1, top=top)
        self._require_same_weights()
        if not self._entries:
            raise ValueError("nobody is in the gallery yet")
        skin, flaws, _ = inspect(photo, "the photo")
        self.last_crops = [("the photo", skin)]
        upright, *flipped = self.verifier.encode_flips([skin])
        scores, config = self.verifier.match(upright, self._templates())[0], self.verifier.config
        best: dict[str, Candidate] = {}
        for index in np.argsort(-scores, kind="stable"):
            entry, similarity = self._entries[index], float(scores[index])
            if entry.identity not in best:
                chance = float(level_of_chance(self.verifier.match(torch.cat(flipped), entry.template[None])[:, 0]))
                match = (
                    None if config.threshold is None else decide(config, similarity, chance, flaws, entry.flaws).match
                )
                best[entry.identity] = Candidate(entry.identity, similarity, match)
            if len(best) == top:
                break
        return list(best.values())

    def _templates(self) -> torch.Tensor:
        return torch.stack([entry.template for entry in self._entries]) if self._entries else torch.zeros(0)

    def _require_same_weights(self) -> None:
        if self.verifier.fingerprint != self._fingerprint:
            raise ValueError("the verifier's weights have changed since this gallery was made: enrol the photos again")

    def save(self, path: str | Path) -> Path:
        """One safetensors file, which only you can read. It replaces an earlier gallery, and nothing else."""
        path = Path(path).expanduser()
        if path.exists():
            _read_header(path)
        templates = self._templates()
        header = {
            "format_version": FORMAT_VERSION,
            "verifier": self.verifier.config.get("_name_or_path", "a verifier that was not saved"),
            "fingerprint": self._fingerprint,
            "entries": [[entry.identity, *map(bool, entry.flaws)] for entry in self._entries],
        }
        header["sha256"] = _digest(templates, header["entries"])
        with open_atomically(path) as file:
            Path(file.name).chmod(0o600)
            file.write(save({"templates": templates}, {_KIND: json.dumps(header)}))
        return path

    @classmethod
    def load(cls, path: str | Path, verifier: ForeheadVerifier) -> Self:
        """`verifier` must be the one that made the gallery, as no other's templates mean anything to it."""
        path, gallery = Path(path).expanduser(), cls(verifier)
        header = _read_header(path)
        if header["fingerprint"] != gallery._fingerprint:
            earlier = _EARLIER_WEIGHTS.get(header["fingerprint"])
            raise ValueError(
                f"{path} was made by {header['verifier']} ({header['fingerprint']}), and this verifier is another "
                f"({gallery._fingerprint}): use that one, {f'{earlier}; ' if earlier else ''}or enrol the photos again"
            )
        templates = load(path.read_bytes())["templates"]
        if _digest(templates, header["entries"]) != header["sha256"]:
            raise ValueError(f"{path} is damaged, as it differs from its own hash: copy it again")
        entries = zip(header["entries"], templates, strict=True)
        gallery._entries = [_Entry(identity, template, Flaws(*flaws)) for (identity, *flaws), template in entries]
        return gallery


def _digest(templates: torch.Tensor, entries: object) -> str:
    digest = hashlib.sha256(json.dumps(entries).encode())
    digest.update(templates.numpy().tobytes())
    return digest.hexdigest()


def _read_header(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb"), safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KIND])
    except (SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is not a gallery, or is cut short") from error
    require_readable_version(header["format_version"], FORMAT_VERSION, path)
    return header
