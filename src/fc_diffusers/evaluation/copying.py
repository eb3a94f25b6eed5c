"""Finding photos, or parts of them, in other images. Mirroring, recolouring and saving again do not hide them."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch.nn import functional as F
from tqdm import tqdm

from fc_diffusers.creases.edges import resize, to_gray

# Strangers stay under 0.5. Copies stay over 0.7, even of smooth skin that was shrunk and compressed hard.
SAME_PHOTO = 0.65
_PATCH, _PATCH_LEFTS = 16, (8, 40, 72)
_BLOCK = 512


def signatures(images: Sequence[np.ndarray]) -> np.ndarray:
    """Each image's texture at 32×96, with unit length."""
    small = [resize(to_gray(image), 32, 96).astype(np.float32) for image in images]
    bands = np.stack([cv2.GaussianBlur(each, (0, 0), 0.7) - cv2.GaussianBlur(each, (0, 0), 2) for each in small])
    # Levelled, or a dark corner would make all of one person's photos alike.
    bands /= np.stack([cv2.blur(np.abs(band), (7, 7)) for band in bands]) + 0.05
    return bands / (np.linalg.norm(bands, axis=(1, 2), keepdims=True) + 1e-6)


def with_flips(planes: np.ndarray) -> np.ndarray:
    """(N, H, W) to (4, N, H, W)."""
    return np.stack([planes, planes[..., ::-1], planes[:, ::-1], planes[:, ::-1, ::-1]])


def photo_likeness(images: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """The correlation of two sets of `signatures`, at the best of four flips: (images, photos)."""
    likeness = images.reshape(len(images), -1) @ with_flips(photos).reshape(4 * len(photos), -1).T
    return likeness.reshape(len(images), 4, -1).max(axis=1)


def patch_likeness(images: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """How well the best of each image's three patches correlates with any place in each photo: (images, photos).

    Both are `signatures`. A patch is half as high as the image, and photos are also mirrored.
    """
    top = (images.shape[1] - _PATCH) // 2
    cut = np.stack([images[:, top : top + _PATCH, left : left + _PATCH] for left in _PATCH_LEFTS], axis=1)
    patches = F.normalize(torch.from_numpy(cut).flatten(2), dim=2).view(-1, _PATCH, _PATCH)
    # Mirroring the patches is the same as mirroring the photos.
    patches = torch.stack([patches, patches.flip(2)], dim=1).flatten(0, 1).flatten(1)
    best = []
    for photo in tqdm(torch.from_numpy(photos), "Searching for patches", unit="photo", delay=3):
        places = F.normalize(F.unfold(photo[None], _PATCH), dim=0)
        best.append(torch.cat([(block @ places).amax(1) for block in patches.split(_BLOCK)]))
    return torch.stack(best, dim=1).view(len(images), -1, len(photos)).amax(1).numpy()
