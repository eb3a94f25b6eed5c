"""The paper's figures. None shows a real photo, so a report can be passed on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image

from fc_diffusers.creases.edges import edge_stages, extract_crease_map
from fc_diffusers.data.people import People
from fc_diffusers.imaging.pixels import resize
from fc_diffusers.imaging.sheets import contact_sheet
from fc_diffusers.verification.verifier import ForeheadVerifier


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


class ScalingPanel(NamedTuple):
    """For one number of real people.

    Attributes:
        scaled: Rows of a `Comparison`, by their numbers of synthetic identities.
        baselines: EERs in percent, by title. The first is the real-only one.
    """

    scaled: dict[int, Mapping[str, Any]]
    baselines: dict[str, float]


def scaling_plot(panels: Mapping[int, ScalingPanel]) -> Figure:
    figure = Figure((2.5 + 4 * len(panels), 4), dpi=110, layout="constrained")
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (people, (scaled, baselines)) in zip(grid, sorted(panels.items()), strict=True):
        counts, rows, real = list(scaled), scaled.values(), next(iter(baselines.values()))
        for (title, eer), style in zip(baselines.items(), (*("k-", "k:")[: len(baselines) - 1], "C1--"), strict=True):
            axes.plot([counts[0] / 1.5, counts[-1] * 1.5], [eer] * 2, style, label=title)
        axes.plot(counts, [row["eer_percent"] for row in rows], "C0o-", label="+ our identities")
        if all(changes := [row["eer_change_from_real_interval_points"] for row in rows]):
            low, high = real + np.transpose(changes)
            axes.vlines(counts, low, high, "C0", alpha=0.3, linewidth=6, label="paired 95% interval")
        axes.plot(counts, [row["eer_percent_by_seed"] for row in rows], "C0.", alpha=0.5)
        axes.set(xscale="log", xlabel="Synthetic identities", title=f"{people} real people")
        axes.set_xticks(counts, [f"{count:,}" for count in counts])
        axes.minorticks_off()
    grid[0].set(ylabel="EER (%)", ylim=(0, None))
    grid[0].legend(loc="lower left", frameon=False)
    return figure


def tsne_plot(similarities: np.ndarray, identities: np.ndarray, synthetic: np.ndarray) -> Figure:
    """Images placed by a verifier's scores: a colour for each identity, dots for real and crosses for synthetic."""
    from sklearn.manifold import TSNE  # slow to import

    distances = np.maximum(similarities.max() - (similarities + similarities.T) / 2, 0)
    perplexity = min(15, (len(distances) - 1) / 3)
    points = TSNE(metric="precomputed", init="random", perplexity=perplexity, random_state=0).fit_transform(distances)
    figure = Figure((7, 5), dpi=110, layout="constrained")
    axes = figure.subplots()
    for kind, chosen, marker in (("real", ~synthetic, "o"), ("synthetic", synthetic, "x")):
        colours = np.unique(identities[chosen], return_inverse=True)[1]
        x, y = points[chosen].T
        axes.scatter(x, y, c=colours, cmap="tab10", vmin=0, vmax=9, marker=marker, s=24, label=kind)
    axes.set(xticks=[], yticks=[])
    axes.legend()
    return figure
