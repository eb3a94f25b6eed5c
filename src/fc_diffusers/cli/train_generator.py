"""What `train_bbdm.py` and `train_ddpm.py` do with their arguments."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fc_diffusers.cli.train_flags import pushing, settings_overrides
from fc_diffusers.data.people import People
from fc_diffusers.models.ranks import ranks
from fc_diffusers.training.generator_run import train_generator
from fc_diffusers.training.recipe import GeneratorRecipe
from fc_diffusers.training.runs import with_overrides


def run(recipe: GeneratorRecipe, arguments: Namespace, mates_folders: Sequence[Path] = ()) -> None:
    if not (sources := arguments.train_data_dir + arguments.dataset_name):
        raise ValueError("give --train_data_dir or --dataset_name")
    sides = arguments.resolution or (recipe.height, recipe.width)
    recipe = replace(
        recipe, height=sides[0], width=sides[-1], widths=tuple(arguments.block_out_channels or recipe.widths)
    )
    # Twice the model's size leaves room to crop.
    people = People.load(sources, arguments.where, cover=(2 * recipe.height, 2 * recipe.width))
    epochs = recipe.epochs if arguments.num_train_epochs is None else arguments.num_train_epochs
    settings = with_overrides(recipe.settings, settings_overrides(arguments), epochs, len(people))
    mates = People.load(mates_folders)
    if mates_folders and len(mates) == len(mates.roster):
        raise ValueError(f"{mates_folders[0]} has no identity with two photos, so it shows no mates")
    folder, credit = arguments.output_dir, arguments.data_credit
    with pushing(arguments):
        train_generator(folder, recipe, settings, people, credit, arguments.resume_from_checkpoint, mates)
    ranks().print(f"Saved the pipeline in {arguments.output_dir}")
