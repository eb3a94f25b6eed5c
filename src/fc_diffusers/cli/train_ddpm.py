"""Train an unconditional diffusion model on a folder of forehead photos."""

from collections.abc import Sequence

from fc_diffusers.cli.errors import one_line_errors
from fc_diffusers.cli.train_flags import add_generator_flags, training_parser


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = training_parser(__doc__)
    add_generator_flags(parser)
    parser.add_argument(
        "--preset",
        choices=("edges", "photos"),
        default="edges",
        help="edges (DiffEdges, the default) or photos (SA-PermuteAug)",
    )
    arguments = parser.parse_args(argv)

    from fc_diffusers.cli.train_generator import run
    from fc_diffusers.training.ddpm import RECIPES

    run(RECIPES[arguments.preset], arguments)


if __name__ == "__main__":
    main()
