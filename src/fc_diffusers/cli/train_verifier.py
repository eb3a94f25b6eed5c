"""Train a forehead verifier on real photos, synthetic sets or both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fc_diffusers.checks import require_at_least
from fc_diffusers.cli.errors import one_line_errors
from fc_diffusers.cli.tables import format_rates
from fc_diffusers.cli.train_flags import pushing, settings_overrides, training_parser
from fc_diffusers.defaults import IDENTITIES_PER_CYCLE, VERIFIER_PRESETS

# With more synthetic identities than this, a cycle would get only a few steps.
_MOST_IN_CYCLES = 1000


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
    parser.add_argument("--preset", choices=VERIFIER_PRESETS, default="local", help="default: %(default)s")
    parser.add_argument("--backbone", help="for the quick preset: a convolutional transformers model")
    parser.add_argument("--tone_blind", action="store_true", help="make every image grey, with a mean of 128")
    at_once = f"train on real and synthetic data at once (the default above {_MOST_IN_CYCLES} synthetic identities)"
    parser.add_argument("--no_curriculum", action="store_true", help=at_once)
    parser.add_argument("--identities_per_cycle", type=int, help=f"default: {IDENTITIES_PER_CYCLE}")
    parser.add_argument("--in_order", action="store_true", help="add synthetic identities in their set's order")
    arguments = parser.parse_args(argv)
    if not (arguments.train_data_dir or arguments.synthetic_data_dir or arguments.dataset_name):
        raise ValueError("give --train_data_dir, --synthetic_data_dir or --dataset_name")
    if arguments.backbone and arguments.preset != "quick":
        raise ValueError("--backbone needs --preset quick")
    per_cycle = IDENTITIES_PER_CYCLE if arguments.identities_per_cycle is None else arguments.identities_per_cycle
    require_at_least(1, identities_per_cycle=per_cycle)

    from fc_diffusers.data.sets import is_generated
    from fc_diffusers.hub.checkpoints import download
    from fc_diffusers.models.ranks import ranks
    from fc_diffusers.training.curriculum import Curriculum
    from fc_diffusers.training.runs import with_overrides
    from fc_diffusers.training.verifier import RECIPES
    from fc_diffusers.training.verifier_run import VerifierData, train_verifier

    recipe = RECIPES[arguments.preset]
    recipe = replace(recipe, pretrained=arguments.backbone or recipe.pretrained)
    for name in arguments.dataset_name:
        fetched = download(name, "dataset", f"no set {name!r}")
        (arguments.synthetic_data_dir if is_generated(fetched) else arguments.train_data_dir).append(fetched)
    data = VerifierData.load(
        arguments.train_data_dir, arguments.synthetic_data_dir, arguments.validation_data_dir, arguments.test_data_dir
    )
    epochs, examples = arguments.num_train_epochs or recipe.epochs, len(data.real) + len(data.synthetic)
    settings = with_overrides(recipe.settings, settings_overrides(arguments), epochs, examples)
    cycles = arguments.identities_per_cycle or arguments.in_order or len(data.synthetic.roster) <= _MOST_IN_CYCLES
    curriculum = Curriculum(per_cycle, arguments.in_order) if cycles and not arguments.no_curriculum else None
    folder, credit = arguments.output_dir, arguments.data_credit
    with pushing(arguments):
        results = train_verifier(folder, data, recipe, settings, arguments.tone_blind, curriculum, credit)
    for split, rows in results["reports"].items():
        ranks().print(f"\nOn {split} people: {format_rates(rows)}")
    ranks().print(f"\nSaved the verifier in {arguments.output_dir}")


if __name__ == "__main__":
    main()
