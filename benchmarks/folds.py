"""Whether generators' images show the creases that were asked for, on every skin, and differ as a phone's photos do."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from fc_diffusers import (
    CreasePromptPipeline,
    Edge2FCPipeline,
    ForeheadVerifier,
    PromptFormat,
    extract_crease_map,
    extract_edges,
    verification_metrics,
)
from fc_diffusers.data.people import People
from fc_diffusers.defaults import AUDIT_MODEL, EDGE2FC_MODEL
from fc_diffusers.evaluation.following import crease_correlations, depth_shown, prompt_following
from fc_diffusers.imaging.pixels import resize
from fc_diffusers.verification.protocol import match_mean_colour

PEOPLE, IMAGES_EACH, RIVALS = 200, 4, 100
TONES = ("#f0c8b0", "#e0b090", "#a57a60", "#8d5524", "#4a3228")
# The `crease_score` from which a photo usually shows creases, and that from which it has plain folds.
CREASED, DEEPLY_CREASED = 8, 16


def arrays(images: Sequence) -> np.ndarray:
    return np.stack([np.asarray(image) for image in images])


def median_depth(images: Sequence[np.ndarray]) -> float:
    """An image's depth is that of the deepest hundredth of its crease map, from 0 to 1."""
    return float(np.median([np.quantile(extract_crease_map(image), 0.99) for image in images]) / 255)


def likeness(strangers: Sequence[np.ndarray]) -> str:
    verifier = ForeheadVerifier.from_pretrained(AUDIT_MODEL)
    scores = verifier.compare([*strangers], [*strangers])[np.triu_indices(len(strangers), 1)]
    return f"{(scores >= verifier.config.threshold).mean():.1%}"


def creased_photos(folders: list[Path], least: float) -> list[np.ndarray]:
    people = People.load(folders)
    kept = people.column("crease_score").astype(float) >= least
    return [resize(photo, 64, 192) for photo in people.select(kept).images]


def of_a_set(pipe: Edge2FCPipeline, draw: CreasePromptPipeline) -> Iterator[tuple[str, str]]:
    made = pipe(draw(PEOPLE, IMAGES_EACH))
    images, masks = arrays(made.images), arrays(made.crease_masks)
    people, samples = np.divmod(np.arange(len(images)), IMAGES_EACH)
    firsts, mates = samples == 0, samples > 0
    yield "Median crease depth of first images", f"{median_depth(images[firsts]):.2f}"
    yield "Median crease depth of mates", f"{median_depth(images[mates]):.2f}"
    correlations = crease_correlations(masks[mates], images[mates]).diagonal()
    yield "Correlation of mates' masks with their creases", f"{correlations.mean():.2f}"
    yield "Pairs of first images that the verifier accepts", likeness(images[firsts])
    scores, is_genuine = match_mean_colour(images[mates], images[firsts]), people[mates, None] == people[firsts]
    yield "EER of mean colour alone", f"{verification_metrics(scores[is_genuine], scores[~is_genuine]).eer:.1%}"
    yield "Images with over 5% of their pixels clipped", f"{((images >= 254).any(3).mean((1, 2)) > 0.05).mean():.1%}"


def of_tones(pipe: Edge2FCPipeline, draw: CreasePromptPipeline) -> Iterator[tuple[str, str]]:
    for tone in TONES:
        made = pipe(draw(RIVALS, 2), skin_tone=tone)
        share = depth_shown(arrays(made.crease_masks), arrays(made.images))
        yield f"Share of the asked depth that `{tone}` shows", f"{share:.2f}"


def of_prompts(pipe: Edge2FCPipeline, draw: CreasePromptPipeline, real: list[np.ndarray]) -> Iterator[tuple[str, str]]:
    strokes = CreasePromptPipeline(PromptFormat(kind="binary"), "grid")
    for title, prompts in (("default prompts", draw(RIVALS)), ("the paper's strokes", strokes(RIVALS))):
        yield (
            f"Images that follow {title}",
            f"{prompt_following(arrays(prompts.images), arrays(pipe(prompts).images)):.0%}",
        )
    edges = [extract_edges(photo) for photo in real[:RIVALS]]
    images = arrays(pipe(edges, generator=torch.manual_seed(0)).images)
    yield "Images that follow the paper's edge maps", f"{prompt_following(edges, images, extract_edges):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, nargs="+", help="photos with a crease_score, to compare depths with")
    parser.add_argument(
        "--unseen", type=Path, nargs="+", required=True, help="more of them, for strangers and edge maps"
    )
    parser.add_argument("--models", nargs="+", default=[EDGE2FC_MODEL])
    arguments = parser.parse_args()
    creased, unseen = creased_photos(arguments.real, DEEPLY_CREASED), creased_photos(arguments.unseen, 0)
    columns = []
    for model in arguments.models:
        pipe, draw = Edge2FCPipeline.from_pretrained(model), CreasePromptPipeline.from_pretrained(model)
        pipe.set_progress_bar_config(disable=True)
        columns.append(dict([*of_a_set(pipe, draw), *of_tones(pipe, draw), *of_prompts(pipe, draw, unseen)]))
    print(
        f"| Measure | {' | '.join(f'`{model}`' for model in arguments.models)} |\n" + "|---" * (1 + len(columns)) + "|"
    )
    for measure in columns[0]:
        print(f"| {measure} | {' | '.join(column[measure] for column in columns)} |")
    print(
        f"\nThe {len(creased)} real photos with plain folds have a median crease depth of {median_depth(creased):.2f}."
    )
    strangers = creased_photos(arguments.unseen, CREASED)
    print(f"The verifier accepts {likeness(strangers)} of the pairs of {len(strangers)} real creased strangers.")


if __name__ == "__main__":
    main()
