"""Train a Brownian bridge on a folder of forehead photos: Edge2FC, or the PermuteAug baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fc_diffusers.cli.errors import one_line_errors
from fc_diffusers.cli.train_flags import add_generator_flags, training_parser


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = training_parser(__doc__)
    add_generator_flags(parser)
    parser.add_argument(
        "--preset", choices=("small", "paper", "permuteaug"), default="small", help="default: %(default)s"
    )
    parser.add_argument(
        "--adversarial_share", type=float, help="the last share of the run, which trains one-pass sampling; 0 for none"
    )
    parser.add_argument(
        "--mates_data_dir",
        type=Path,
        nargs="+",
        default=[],
        help="photos by identity, which show how mates differ (default: the training photos)",
    )
    arguments = parser.parse_args(argv)

    from fc_diffusers.cli.train_generator import run
    from fc_diffusers.training.bridge import RECIPES

    recipe = RECIPES[arguments.preset]
    if arguments.adversarial_share is not None:
        recipe = replace(recipe, adversarial_share=arguments.adversarial_share)
    run(recipe, arguments, arguments.mates_data_dir)


if __name__ == "__main__":
    main()
