"""Drawing and varying prompts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from fc_diffusers import (
    Crease,
    CreasePromptPipeline,
    PromptFormat,
)
from fc_diffusers.creases.drawing import draw_creases
from fc_diffusers.creases.vpd import AUGMENTATIONS
from speeds.timing import SEED, Rows, seconds


def prompts(folder: Path) -> Rows:
    import imgaug.augmenters as iaa  # see docs/prompts.md

    people, model_format = CreasePromptPipeline(mix="grid")(40, seed=SEED).identities, PromptFormat()

    def plot(creases: Sequence[Crease]) -> np.ndarray:
        canvas = FigureCanvasAgg(Figure((3, 1), dpi=64, facecolor="black"))
        axes = canvas.figure.add_axes((0, 0, 1, 1), xlim=(0, 12), ylim=(12, 0))
        axes.axis("off")
        for crease in creases:
            axes.plot(*crease.trace(100).T, "white")
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())

    ours = seconds(lambda: [draw_creases(person.creases, model_format) for person in people]) / len(people)
    theirs = seconds(lambda: [plot(person.creases) for person in people]) / len(people)
    yield "Drawing a prompt", f"{1e3 * ours:.2f} ms", f"matplotlib: {1e3 * theirs:.1f} ms", f"{theirs / ours:.0f}×"

    equivalents = [
        iaa.PerspectiveTransform(0.15),
        iaa.Rotate((-20, 20)),
        iaa.Affine(scale=(0.5, 0.75), translate_percent=(-0.2, 0.2), rotate=(-15, 15)),
        iaa.GaussianBlur((0.1, 2)),
        iaa.Multiply((0.5, 2)),
        iaa.DirectedEdgeDetect((0, 0.7)),
        iaa.Affine(translate_percent=(-0.2, 0.2)),
        iaa.Superpixels((0, 1), (20, 200)),
        iaa.AverageBlur((2, 7)),
        iaa.Sharpen((0, 1), (0.75, 1.5)),
        iaa.CoarseDropout((0.03, 0.15), size_percent=(0.02, 0.05), per_channel=0.2),
        iaa.ElasticTransformation((0.5, 3.5), 0.25),
        iaa.PiecewiseAffine((0.01, 0.05)),
    ]
    maps, rng = [draw_creases(person.creases, model_format) for person in people[:10]], np.random.default_rng(SEED)
    ours = seconds(lambda: [augment(each, rng) for each in maps for augment in AUGMENTATIONS.values()]) / len(maps)
    theirs = seconds(lambda: [augment(image=each) for each in maps for augment in equivalents]) / len(maps)
    yield "The 13 VPD augmentations", f"{1e3 * ours:.1f} ms", f"imgaug: {1e3 * theirs:.0f} ms", f"{theirs / ours:.1f}×"
