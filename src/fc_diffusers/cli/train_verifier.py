"""Train a forehead verifier on real photos, synthetic sets or both."""

import json
from argparse import BooleanOptionalAction
from collections.abc import Sequence
from pathlib import Path

from fc_diffusers.cli.errors import one_line_errors
from fc_diffusers.cli.tables import format_rates
from fc_diffusers.cli.train_flags import pushing, training_options, training_parser
from fc_diffusers.defaults import IDENTITIES_PER_CYCLE, STAGE_PLANS, VERIFIER_PRESETS


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = training_parser(__doc__)
    for flag, help_text in {
        "train": "real photos, by identity",
        "synthetic": "generated sets",
        "validation": "other people, who decide the cycle and the threshold (default: a fifth of the training people)",
        "test": "other people again, scored once at the end",
    }.items():
        parser.add_argument(f"--{flag}_data_dir", type=Path, nargs="+", default=[], metavar="DIR", help=help_text)
    add = parser.add_argument
    add("--preset", choices=VERIFIER_PRESETS, help="default: robust, or that of the pretrained model")
    add(
        "--backbone", metavar="MODEL", help="start from any transformers vision model; for `quick`, a convolutional one"
    )
    add("--preprocessing", choices=("pixels", "ridges", "bands"), help="default: the preset's")
    add("--tone_blind", action="store_true", help="make every image grey, with a mean of 128")
    add("--loss", choices=("pairs", "classes"), help="default: the preset's")
    add("--robust", action=BooleanOptionalAction, help="train on poor photos too (default: the preset's)")
    add("--cohort", action=BooleanOptionalAction, help="level scores against synthetic strangers (default: likewise)")
    add("--stages", choices=STAGE_PLANS, help="how real and synthetic people take turns (default: auto)")
    add("--no_curriculum", dest="stages", action="store_const", const="all-at-once", help="--stages all-at-once")
    add("--identities_per_cycle", type=int, help=f"in the curriculum (default: {IDENTITIES_PER_CYCLE})")
    add("--in_order", action="store_true", help="the curriculum adds synthetic identities in their set's order")
    arguments = parser.parse_args(argv)
    real, synthetic, validation = arguments.train_data_dir, arguments.synthetic_data_dir, arguments.validation_data_dir
    if not (real or synthetic or arguments.dataset_name or (validation and arguments.max_train_steps == 0)):
        raise ValueError("give --train_data_dir, --synthetic_data_dir or --dataset_name")

    from fc_diffusers.data.sets import is_generated
    from fc_diffusers.hub.checkpoints import download
    from fc_diffusers.runtime.ranks import ranks
    from fc_diffusers.training.verifiers.options import train_verifier
    from fc_diffusers.training.verifiers.run import RESULTS_NAME

    for name in arguments.dataset_name:
        fetched = download(name, "dataset", f"no set {name!r}")
        (synthetic if is_generated(fetched) else real).append(fetched)
    people = {"real": real, "synthetic": synthetic, "validation": validation, "test": arguments.test_data_dir}
    with pushing(arguments):
        train_verifier(**people, **training_options(arguments))
    if ranks().is_main_process:
        for split, rows in json.loads((arguments.output_dir.expanduser() / RESULTS_NAME).read_bytes())[
            "reports"
        ].items():
            print(f"\nOn {split} people: {format_rates(rows)}")
        print(f"\nSaved the verifier in {arguments.output_dir}")


if __name__ == "__main__":
    main()
