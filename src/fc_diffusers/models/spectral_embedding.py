"""An embedding that needs no alignment: the cross-spectra of local descriptors, in windows across the forehead.

Moving a window's content turns all channels' phases at one frequency by the same angle, which leaves their products
zᵢ·z̄ⱼ as they were. So the dot product of two embeddings weighs the windows' correlation at every shift at once.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fc_diffusers.models.local_matcher import Descriptors

# In descriptors. A window is as high as the image.
_COLUMNS, _STEP, _MARGIN = 12, 7, 4
# In cycles a descriptor. Faster waves do not survive a change of pose.
_HIGHEST_FREQUENCY = 0.444


def _frequencies(rows: int) -> Tensor:
    """(F, 2), down and across. Of two opposite waves, only one."""
    every = torch.cartesian_prod(torch.fft.rfftfreq(rows), torch.fft.fftfreq(_COLUMNS))
    return every[((every[:, 0] > 0) | (every[:, 1] > 0)) & (every.norm(dim=1) <= _HIGHEST_FREQUENCY)]


def cross_spectra(real: Tensor, imaginary: Tensor) -> Tensor:
    """(..., C, F) to (..., C, C, F). The real part of zᵢ·z̄ⱼ is symmetric, and the imaginary part antisymmetric.

    So their sum holds both, in half the space and with the same dot products.
    """
    first = real[..., None, :] * (real - imaginary)[..., None, :, :]
    return first.addcmul(imaginary[..., None, :], (real + imaginary)[..., None, :, :])


class SpectralNetwork(Descriptors):
    def __init__(self, in_channels: int, descriptor_dim: int, height: int) -> None:
        super().__init__(in_channels, descriptor_dim)
        rows = height // 4
        down, across = (torch.hann_window(side + 2, periodic=False)[1:-1].sqrt() for side in (rows, _COLUMNS))
        self.taper = nn.Parameter((down[:, None] * across).view(-1, 1))
        places = torch.cartesian_prod(torch.arange(rows), torch.arange(_COLUMNS)).float()
        phases = 2 * math.pi * places @ _frequencies(rows).T
        self.waves: Tensor
        self.register_buffer("waves", torch.cat([phases.cos(), phases.sin()], dim=1) / rows)
        self.norm = nn.BatchNorm1d(descriptor_dim**2 * phases.shape[1], eps=1e-3, affine=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Unit embeddings."""
        windows = super().forward(pixels)[..., _MARGIN:-_MARGIN].unfold(3, _COLUMNS, _STEP).permute(0, 3, 1, 2, 4)
        spectra = (windows.flatten(3).to(self.waves.dtype) @ (self.waves * self.taper)).float().unflatten(3, (2, -1))
        # Loud frequencies are turned down, or one crease would drown everything else.
        spectra = spectra * (2 * spectra.square().mean((2, 3), keepdim=True) + 1e-4) ** -0.25
        products = self.norm(cross_spectra(*spectra.unbind(3)).flatten(2).flatten(0, 1))
        return F.normalize(products).view(len(pixels), -1) / math.sqrt(windows.shape[1])

    @staticmethod
    def match(probes: Tensor, gallery: Tensor) -> Tensor:
        return (probes @ gallery.T).float()
