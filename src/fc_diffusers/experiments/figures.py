"""The paper's figures. None shows a real photo, so a report can be passed on."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image

from fc_diffusers.creases.edges import edge_stages, extract_crease_map, resize
from fc_diffusers.data.people import People
from fc_diffusers.data.sheets import contact_sheet
from fc_diffusers.evaluation.plots import tsne_plot
from fc_diffusers.models.verifier import ForeheadVerifier


def deepest_creases(people: People, count: int) -> list[np.ndarray]:
    firsts = people.select(people.is_first).images[:40]
    return sorted(firsts, key=lambda image: -extract_crease_map(image).mean())[:count]


def edge_stage_sheet(images: Sequence[np.ndarray]) -> Image.Image:
    return contact_sheet([[image, *edge_stages(image)] for image in images])


@torch.no_grad()
def feature_map_sheet(images: Sequence[np.ndarray], verifiers: Mapping[str, ForeheadVerifier]) -> Image.Image:
    """Each image, then the mean strength of each verifier's last feature map over it."""
    rows = [[image] for image in images]
    for verifier in verifiers.values():
        pixels = verifier.to_pixels(map(verifier.standardize, images)).to(verifier.device)
        for row, strength in zip(rows, verifier.network.feature_maps(pixels).abs().mean(1).cpu().numpy(), strict=True):
            levels = cv2.normalize(resize(strength, *row[0].shape[:2]), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
            heat = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
            row.append(cv2.addWeighted(row[0], 0.45, heat, 0.55, 0))
    return contact_sheet(rows)


def identity_map(verifier: ForeheadVerifier, real: People, synthetic: People) -> Figure:
    real, synthetic = real.only(real.roster[:10]), synthetic.only(synthetic.roster[:10])
    both = real.plus(synthetic)
    templates = verifier.encode(both.images)
    return tsne_plot(verifier.match(templates, templates), both.identities, np.arange(len(both)) >= len(real))
