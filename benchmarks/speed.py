"""Speed and memory, each beside its baseline, from one run. Use an idle machine; it prints a Markdown table."""

import argparse
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import torch
from diffusers import UNet2DModel
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from pyarrow import csv
from sklearn.metrics import roc_curve
from torch.utils.flop_counter import FlopCounterMode

from fc_diffusers import (
    Crease,
    CreasePromptPipeline,
    Edge2FCPipeline,
    ForeheadVerifier,
    PromptFormat,
    verification_metrics,
)
from fc_diffusers.creases.drawing import draw_creases
from fc_diffusers.creases.vpd import AUGMENTATIONS
from fc_diffusers.models.precision import best_device, has_fast_bfloat16
from fc_diffusers.training.bridge import paper_unet

SEED = secrets.randbelow(10**6)
# The paper's test: 2,920 probes against 2,920 gallery images.
SIDE, MATES = 2920, 10
Rows = Iterator[tuple[str, str, str, str]]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_python(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of a new process."""
    # A process inherits its parent's peak memory, so a small one stands between.
    parent = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    parent += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-S", "-c", parent, sys.executable, *map(str, arguments)])
    return time.perf_counter() - start, int(peak) / (1e9 if sys.platform == "darwin" else 1e6)


def command(*arguments: object) -> tuple[float, float]:
    return run_python("-m", "fc_diffusers", *arguments)


@torch.no_grad()
def generation(folder: Path) -> Rows:
    device = best_device()
    paper = paper_unet().eval().to(device)
    paper_image = 200 * seconds(lambda: paper(torch.randn(1, 6, 128, 128, device=device), 500).sample.cpu(), 2)
    baseline = f"the paper's network, 200 passes: {paper_image:.0f} s an image"
    for images in (1000, 10_000):
        elapsed, peak = command("generate", folder / str(images), "--identities", images // 10, "--seed", SEED)
        ours = f"{images / elapsed:.0f} images/s, {peak:.2f} GB"
        yield (
            f"`generate`, {images:,} images, start-up included",
            ours,
            baseline,
            f"{paper_image * images / elapsed:,.0f}×",
        )

    blocks = {"down_block_types": ("DownBlock2D",) * 3, "up_block_types": ("UpBlock2D",) * 3, "layers_per_block": 1}
    stock = UNet2DModel(None, 6, 3, block_out_channels=(24, 40, 56), norm_num_groups=8, **blocks).eval().to(device)
    stock_image = 20 * seconds(lambda: stock(torch.randn(8, 6, 64, 192, device=device), 500).sample.cpu()) / 8
    baseline = f"`UNet2DModel` of {stock.num_parameters() / 1e6:.2f}M weights, 20 passes: {stock_image:.2f} s"
    yield "the same", f"{images / elapsed:.0f} images/s", baseline, f"{stock_image * images / elapsed:.0f}×"

    pipe, prompts = (
        Edge2FCPipeline.from_pretrained("edge2fc-small").to(device),
        CreasePromptPipeline()(32, 10, seed=SEED),
    )
    pipe.set_progress_bar_config(disable=True)
    rate = len(prompts) / seconds(lambda: pipe(prompts), 2)
    yield "`Edge2FCPipeline`, float32", f"{rate:.0f} images/s", "the paper's network", f"{paper_image * rate:,.0f}×"
    yield "`--help`", f"{min(command('--help')[0] for _ in range(3)):.2f} s", "", ""


@torch.no_grad()
def arithmetic(folder: Path) -> Rows:
    unet, square = Edge2FCPipeline.from_pretrained("edge2fc-small").unet, torch.randn(2048, 2048)
    dtype = torch.bfloat16 if has_fast_bfloat16(unet.device) else torch.float32
    inputs = torch.randn(16, 8, 64, 192, dtype=dtype), 999, torch.zeros(16, unet.config.class_dim)
    with FlopCounterMode(display=False) as counter:
        unet.to(dtype)(*inputs)
    flops = counter.get_total_flops()
    ours, theirs = flops / seconds(lambda: unet(*inputs), 9) / 1e9, 2 * 2048**3 / seconds(lambda: square @ square) / 1e9
    work = f"The denoiser on the CPU, {flops / 16e9:.2f} GFLOP an image"
    yield work, f"{ours:.0f} GFLOPS", f"a float32 matrix product: {theirs:.0f} GFLOPS", f"{ours / theirs:.1f}×"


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


def rates(folder: Path) -> Rows:
    probes, gallery = (side.ravel() for side in np.indices((SIDE, SIDE)) // MATES)
    labels = probes == gallery
    scores = np.random.default_rng(SEED).standard_normal(len(labels), np.float32) + np.float32(2.5) * labels
    genuine, impostor = scores[labels], scores[~labels]
    ours, theirs = (
        seconds(lambda: verification_metrics(genuine, impostor).eer),
        seconds(lambda: roc_curve(labels, scores), 2),
    )
    work = f"EER of {len(genuine):,} genuine and {len(impostor):,} impostor scores"
    yield work, f"{ours:.3f} s", f"scikit-learn's `roc_curve`: {theirs:.2f} s", f"{theirs / ours:.0f}×"

    table = pa.table([probes, probes % MATES, gallery, gallery % MATES, labels.astype(int), 9 - scores], [*"abcdef"])
    csv.write_csv(table, folder / "scores.txt", csv.WriteOptions(include_header=False, delimiter="\t"))
    yield (
        "`score` on those, with its interval",
        "{:.1f} s, {:.2f} GB".format(*command("score", folder / "scores.txt")),
        "",
        "",
    )

    program = "import numpy as np, fc_diffusers; scores = np.random.default_rng().random(10**8, np.float32);"
    program += "fc_diffusers.verification_metrics(scores[:10**5] + 0.5, scores[10**5:]).eer"
    yield (
        "`verification_metrics` on 100 million pairs",
        "{:.1f} s, {:.2f} GB".format(*run_python("-c", program)),
        "",
        "",
    )


def verification(folder: Path) -> Rows:
    verifier = ForeheadVerifier.from_pretrained("verifier-small").to(best_device())
    probes, gallery = map(list, np.random.default_rng(SEED).integers(256, size=(2, SIDE, 64, 192, 3), dtype=np.uint8))
    elapsed = seconds(lambda: verifier.compare(probes, gallery), 1)
    yield f"`verifier-small`, {2 * SIDE:,} photos and {SIDE**2:,} pairs", f"{elapsed:.0f} s", "", ""


def main() -> None:
    groups = {group.__name__: group for group in (generation, arithmetic, prompts, rates, verification)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=list(groups))
    names, device = parser.parse_args().only, best_device()
    print(
        f"{device}, {os.cpu_count()} cores, BF16 {'used' if has_fast_bfloat16(device) else 'not used'}, seed {SEED}\n"
    )
    print("| Work | Measured | Baseline | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for row in (row for name in names for row in groups[name](Path(folder))):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
