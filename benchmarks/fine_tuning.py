"""Whether a few minutes of fine-tuning teach the shipped generator a look that it lacks, against training from scratch.

The look is that of the given photos under a warm colour cast.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from fc_diffusers import CreasePromptPipeline, Edge2FCPipeline, train_generator
from fc_diffusers.data.people import People
from fc_diffusers.defaults import DINOV2, EDGE2FC_MODEL
from fc_diffusers.evaluation.features import extract_features
from fc_diffusers.evaluation.following import depth_shown, prompt_following
from fc_diffusers.evaluation.realism import kernel_distance
from fc_diffusers.imaging.sheets import contact_sheet

CAST, SCORED, RIVALS = (1.0, 0.88, 0.68), 256, 100


def with_cast(people: People) -> People:
    return people.map(lambda image: (image * CAST).round().astype(np.uint8))


def draw(pipe: Edge2FCPipeline, creases: CreasePromptPipeline, count: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Prompts and their images."""
    prompts = creases(count, seed=1)
    return [*map(np.asarray, prompts.images)], [*map(np.asarray, pipe(prompts).images)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training", type=Path)
    parser.add_argument("unseen", type=Path, help="other people, with the same look")
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--model", default=EDGE2FC_MODEL, help="the shipped generator to start from")
    parser.add_argument("--fine-tune", type=int, nargs="*", default=[0, 10, 1000], metavar="STEPS")
    parser.add_argument("--from-scratch", type=int, nargs="*", default=[7000], metavar="STEPS")
    parser.add_argument("--sheet", type=Path, help="a picture with a row for each model, under a row of real photos")
    arguments = parser.parse_args()
    training, unseen = (
        with_cast(People.load(each, arguments.where)) for each in (arguments.training, arguments.unseen)
    )
    references = {network: extract_features(unseen.images, network) for network in (DINOV2, "microsoft/resnet-50")}
    runs = [("Shipped", None, None), *(("Fine-tuned", arguments.model, steps) for steps in arguments.fine_tune)]
    runs += [("From scratch", None, steps) for steps in arguments.from_scratch]
    shipped = Edge2FCPipeline.from_pretrained(arguments.model)
    preset = "small" if shipped.relief else "lines"
    rows = [[Image.fromarray(image).resize((192, 64)) for image in unseen.images[:: len(unseen) // 7][:7]]]
    print(
        "| Model | Steps | Minutes | DINOv2-small | ResNet-50 | Prompts followed | Crease depth |\n" + "|---" * 7 + "|"
    )
    for title, pretrained, steps in runs:
        start = time.perf_counter()
        with TemporaryDirectory() as folder:
            if steps is None:
                pipe = shipped
            else:
                pipe = train_generator(folder, training, preset, pretrained=pretrained, max_train_steps=steps)
        minutes = (time.perf_counter() - start) / 60
        images = draw(pipe, CreasePromptPipeline(mix="fitted", crease_model=pipe.creases), SCORED)[1]
        distances = (kernel_distance(extract_features(images, name), real) for name, real in references.items())
        # Every row is asked for the same deep creases.
        prompts, deep = draw(pipe, CreasePromptPipeline(crease_model=shipped.creases), RIVALS)
        depth = depth_shown(prompts, deep)
        cells = [title, steps or 0, f"{minutes:.1f}", *(f"{each:.3g}" for each in distances)]
        print(f"| {' | '.join(map(str, cells))} | {prompt_following(prompts, deep):.0%} | {depth:.2f} |", flush=True)
        rows.append([*images[:5], *deep[:2]])
        if arguments.sheet:
            contact_sheet(rows).save(arguments.sheet)


if __name__ == "__main__":
    main()
