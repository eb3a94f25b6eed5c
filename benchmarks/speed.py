"""Speed and memory, each beside its baseline, from one run. Use an idle machine; it prints a Markdown table."""

import argparse
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import torch
from diffusers import UNet2DModel
from pyarrow import csv
from sklearn.metrics import roc_curve

from fc_diffusers import CreasePromptPipeline, Edge2FCPipeline, ForeheadVerifier, verification_metrics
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
    groups = {group.__name__: group for group in (generation, rates, verification)}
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
