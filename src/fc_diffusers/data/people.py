"""Photos with their people, in memory."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from fc_diffusers.creases.edges import shrink_to_cover

# No verifier reads more, and phone photos at their own size would fill memory.
_COVER = (224, 224)


@dataclass(frozen=True)
class People:
    """Attributes:
    names: Where each photo came from, for messages.
    roles: `gallery` or `probe` for each photo, or empty text where the set has no `role` column.
    """

    images: list[np.ndarray]
    identities: np.ndarray
    names: np.ndarray
    roles: np.ndarray

    @classmethod
    def load(
        cls, folders: Sequence[str | Path], where: Sequence[str] = (), cover: tuple[int, int] = _COVER
    ) -> "People":
        """One identity name is one person, in whichever of the folders it occurs.

        Args:
            where: See `load_selected`.
            cover: Larger photos are shrunk until they just have this height and width.
        """
        from fc_diffusers.data.foreheads import iter_pixels, load_selected  # `datasets` takes a second to import

        images, identities, names, roles = [], [], [], []
        for folder, foreheads in zip(folders, load_selected(folders, where), strict=True):
            columns = foreheads.column_names
            images += [shrink_to_cover(pixels, *cover) for pixels in iter_pixels(foreheads)]
            identities += foreheads["identity"][:]
            files = foreheads["file_name"] if "file_name" in columns else (f"row {i}" for i in range(len(foreheads)))
            names += [str(Path(folder) / file) for file in files]
            roles += [role.lower() for role in foreheads["role"]] if "role" in columns else [""] * len(foreheads)
        return cls(images, np.array(identities, str), np.array(names, str), np.array(roles, str))

    def __len__(self) -> int:
        return len(self.images)

    @cached_property
    def roster(self) -> list[str]:
        """Identities, in the order in which they first occur."""
        return list(dict.fromkeys(self.identities.tolist()))

    def select(self, kept: np.ndarray) -> "People":
        return People(list(compress(self.images, kept)), self.identities[kept], self.names[kept], self.roles[kept])

    def only(self, identities: Sequence[str]) -> "People":
        return self.select(np.isin(self.identities, identities))

    def plus(self, other: "People") -> "People":
        texts = (
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("identities", "names", "roles")
        )
        return People(self.images + other.images, *texts)

    def map(self, transform: Callable[[np.ndarray], np.ndarray]) -> "People":
        return replace(self, images=[transform(image) for image in self.images])

    def fingerprint(self) -> str:
        digest = hashlib.sha256("\n".join([*self.identities, *self.roles]).encode())
        for image in self.images:
            digest.update(image.tobytes())
        return digest.hexdigest()[:16]
