"""The flags that the training scripts share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from fc_diffusers.training.settings import TrainingSettings


def training_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--output_dir", type=Path, required=True, help="a new folder, or this run's own, to resume")
    parser.add_argument("--data_credit", default="", help="the photos' source and licence, for the cards")
    parser.add_argument("--num_train_epochs", type=int, help="the run's length, unless --max_train_steps is given")
    parser.add_argument("--dataset_name", nargs="+", default=[], help="training sets on the Hub, as user/name")
    parser.add_argument(
        "--push_to_hub", action="store_true", help="upload the finished model and its card, and no logs"
    )
    parser.add_argument("--hub_model_id", help="user/name (default: the output folder's name)")
    parser.add_argument("--hub_public", action="store_true", help="the repository is private without this")
    group = parser.add_argument_group("training settings (the preset supplies the defaults)")
    for field in fields(TrainingSettings):
        group.add_argument(f"--{field.name}", type=type(field.default), metavar="X", help=field.metadata["help"])
    return parser


def add_generator_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--train_data_dir", type=Path, nargs="+", default=[], help="folders of forehead crops")
    parser.add_argument(
        "--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only these rows of metadata.csv"
    )
    parser.add_argument("--resolution", type=int, nargs="+", metavar="SIDE", help="height and width, or one for both")
    parser.add_argument("--block_out_channels", type=int, nargs="+", metavar="WIDTH", help="the UNet's widths")
    parser.add_argument(
        "--resume_from_checkpoint",
        metavar="STATE",
        help="`latest` or a checkpoint-N folder; needed only to go back, or to change --max_train_steps",
    )


@contextmanager
def pushing(arguments: Namespace) -> Iterator[None]:
    """With --push_to_hub: check before the run that the Hub will take its model, and upload that afterwards."""
    from fc_diffusers.data.publishing import publish
    from fc_diffusers.hub.upload import open_repo
    from fc_diffusers.models.ranks import ranks

    pushes, private = arguments.push_to_hub and ranks().is_main_process, not arguments.hub_public
    repo_id = arguments.hub_model_id or arguments.output_dir.resolve().name
    if pushes:
        open_repo(repo_id, "model", private)
    yield
    if pushes:
        print(f"Published at {publish(arguments.output_dir, repo_id, private)}")


def settings_overrides(arguments: Namespace) -> dict[str, Any]:
    given = {field.name: getattr(arguments, field.name) for field in fields(TrainingSettings)}
    return {name: value for name, value in given.items() if value is not None}
