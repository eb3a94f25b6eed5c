"""Synthetic forehead-crease identities, and verifiers measured on them."""

import argparse
import gc
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fc_diffusers import __version__
from fc_diffusers.cli import commands
from fc_diffusers.cli.errors import one_line_errors
from fc_diffusers.defaults import (
    AUDIT_MODEL,
    AUDITED_IDENTITIES,
    DIFFEDGES_MODEL,
    DINOV2,
    EDGE2FC_MODEL,
    FACE_MODELS_VARIABLE,
    IDENTITIES,
    SCORED_IMAGES,
    VERIFIER_MODEL,
    VERIFIER_PRESETS,
)
from fc_diffusers.models.amounts import CaptureAmounts
from fc_diffusers.runtime.memory import keep_freed_memory
from fc_diffusers.synthesis.presets import PRESETS


def name_and_amount(text: str) -> tuple[str, float]:
    name, _, amount = text.partition("=")
    try:
        return name.replace("-", "_"), float(amount)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a number, as in pose=0.5") from None


class _NamedGroup(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        name, *parts = values
        if name in namespace.groups:
            parser.error(f"two groups are called {name!r}")
        namespace.groups = {**namespace.groups, name: parts}


def add_groups(add: Callable[..., Any]) -> None:
    add(
        "--group",
        action=_NamedGroup,
        nargs="+",
        default={},
        dest="groups",
        metavar=("NAME", "DIR_OR_CONDITION"),
        help="more test photos that one threshold must serve too, as in: --group creased strangers 'crease_score>=8'",
    )


def new_png(text: str) -> Path:
    path = Path(text).expanduser()
    if path.suffix.lower() != ".png" or path.exists() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} must be a new .png file, in a folder that exists")
    return path


def add_face_options(add: Callable[..., Any], shows_crops: bool = False) -> None:
    add("--face-models", metavar="DIR", help="holds the two models that find faces (default: fetch them once)")
    if shows_crops:
        add("--show-crops", type=new_png, metavar="FILE", help="save the foreheads that were used, as a PNG")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fc-diffusers", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., None], prints_json: bool = False) -> Callable[..., Any]:
        subparser = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        if prints_json:
            subparser.add_argument("--json", action="store_true", dest="as_json", help="print the result as JSON")
        return subparser.add_argument

    add = command(commands.generate)
    add("out", type=Path, metavar="OUT", help="a new or empty folder")
    add("--identities", type=int, metavar="N", help=f"default: {IDENTITIES}")
    add("--images-per-identity", type=int, metavar="K", help="default: the preset's, which is 10 for `default`")
    add("--seed", type=int, default=0, metavar="S", help="default: 0")
    add("--preset", default="default", metavar="P", help=", ".join(PRESETS))
    add("--variation", metavar="V", help="none, cpd, vpd or one VPD augmentation (default: the preset's)")
    add("--model", metavar="M", help=f"a bundled name, a folder or a Hub id (default: {EDGE2FC_MODEL})")
    add("--steps", type=int, metavar="N", help="network passes for each image (default: the model's)")
    add(
        "--source-model",
        metavar="M",
        help=f"the DDPM that draws identities (for DiffEdges, default: {DIFFEDGES_MODEL})",
    )
    add("--photos", type=Path, metavar="DIR", help="for ss-permuteaug: the real people to make mates of")
    add(
        "--capture",
        type=name_and_amount,
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME=X",
        help=f"scale how much mates differ, as in pose=0.5: {', '.join(vars(CaptureAmounts()))}",
    )
    add(
        "--skin-tone",
        nargs="+",
        metavar="COLOUR",
        help="tones such as '#8d5524', which identities take in turn; or monk, for the ten of that scale",
    )
    add("--brow-raise", type=float, nargs="+", metavar="X", help="from 0 to 1; each person's images take them in turn")
    add("--light", type=float, nargs="+", metavar="RIGHT UP", help="pairs from -1 to 1, taken in turn likewise")
    add("--batch-size", type=int, metavar="N", help="changes only speed and memory (default: what fits)")
    add("--processes", type=int, metavar="N", help="workers that share the device (default: 1 on a CPU; more on a GPU)")
    add("--compile", action="store_true", help="run the network through torch.compile, which needs a C++ compiler")
    add("--device", help="default: a GPU if there is one")

    add = command(commands.crop)
    add("faces", type=Path, metavar="FACES", help="photos and videos, in any folders")
    add("out", type=Path, metavar="OUT", help="a new or empty folder")
    add_face_options(add)

    add = command(commands.prepare)
    add("photos", type=Path, metavar="PHOTOS", help="forehead crops, flat or in a folder for each identity")
    add("out", type=Path, metavar="OUT", help="a new or empty folder")

    add = command(commands.verify, prints_json=True)
    add("first", type=Path, metavar="A")
    add("second", type=Path, metavar="B")
    add_face_options(add, shows_crops=True)
    add(
        "--model",
        default=VERIFIER_MODEL,
        metavar="M",
        help="a bundled name, a folder or a Hub id (default: %(default)s)",
    )

    add = command(commands.score, prints_json=True)
    add("files", type=Path, nargs="+", metavar="FILE", help="one; or pyeer's two, genuine first; or Kaldi's two")
    add("--scores", choices=("similarity", "distance"), help="which way scores point, if the header does not say")
    add("--plot", type=Path, metavar="FILE", help="also draw the DET curve, as PNG, PDF or SVG")

    add = command(commands.test, prints_json=True)
    add("model", metavar="MODEL", help=f"a bundled name such as {VERIFIER_MODEL}, a folder or a Hub id")
    add("photos", type=Path, metavar="PHOTOS", help="a folder for each identity, or a set")
    add("--output", type=Path, metavar="DIR", help="a new folder for the scores, tables and plots")
    add("--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only these rows of metadata.csv")
    add("--by", nargs="+", metavar="COLUMN", help="give rates by these columns (default: all with 2 to 12 values)")
    add_groups(add)
    add("--allow-training-people", action="store_true", help="score people whom the verifier learned from")

    add = command(commands.report)
    add("out", type=Path, metavar="OUT", help="a new or empty folder")
    add("files", type=Path, nargs="+", metavar="SCORES", help="for each system, a score file or a folder from `test`")
    add("--names", nargs="+", metavar="NAME", help="default: those of the files")
    add("--scores", choices=("similarity", "distance"), help="which way scores point, if the headers do not say")

    add = command(commands.enrol)
    add("gallery", type=Path, metavar="GALLERY", help="a file, such as lab.safetensors")
    add("photos", type=Path, nargs="?", metavar="PHOTOS", help="a folder for each identity")
    add("--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only these rows of metadata.csv")
    add("--skip-refused", action="store_true", help="list the photos that are too poor, and enrol the others")
    add_face_options(add, shows_crops=True)
    add("--remove", nargs="+", default=[], metavar="IDENTITY")
    add("--model", default=VERIFIER_MODEL, metavar="M", help="default: %(default)s")

    add = command(commands.search, prints_json=True)
    add("gallery", type=Path, metavar="GALLERY")
    add("photo", type=Path, metavar="PHOTO")
    add_face_options(add, shows_crops=True)
    add("--top", type=int, default=5, metavar="N", help="people to list (default: %(default)s)")
    add("--model", default=VERIFIER_MODEL, metavar="M", help="the one that made the gallery (default: %(default)s)")

    add = command(commands.export)
    add("folder", type=Path, metavar="SET", help="a generated or a prepared set")
    add("out", type=Path, metavar="OUT", help="a new or empty folder")

    add = command(commands.evaluate, prints_json=True)
    add("folder", type=Path, metavar="SET", help="a generated set, or a folder of images")
    add("--real", type=Path, nargs="+", required=True, metavar="PHOTOS", help="real people, to compare with")
    add("--training", type=Path, nargs="+", default=[], metavar="PHOTOS", help="the generator's, to measure privacy")
    add("--where", action="append", default=[], metavar="COLUMN=VALUE", help="for realism, keep only these real photos")
    add("--verifier", default=AUDIT_MODEL, metavar="M", help="for the audit (default: %(default)s)")
    add("--max-identities", type=int, default=AUDITED_IDENTITIES, metavar="N", help="to audit (default: %(default)s)")
    add("--plot", type=Path, metavar="FILE", help="also save the audit's plots, as PNG, PDF or SVG")
    add("--model-card", type=Path, metavar="DIR", help="the set's generator, whose card gets the results too")
    add("--network", default=DINOV2, help="a transformers vision model, or `inception` (default: %(default)s)")
    add(
        "--max-images",
        type=int,
        default=SCORED_IMAGES,
        metavar="N",
        help="of each side, for features (default: %(default)s)",
    )

    add = command(commands.experiment)
    add("out", type=Path, metavar="OUT", help="a new folder, or this experiment's own")
    add("--train", type=Path, required=True, metavar="DIR", help="real photos, by identity")
    add("--test", type=Path, required=True, metavar="DIR", help="other people")
    add("--validation", type=Path, metavar="DIR", help="other people again (default: a fifth of the training people)")
    add("--preset", choices=("quick", "standard", "paper", "scaling"), default="standard", help="default: %(default)s")
    add_groups(add)
    add("--tone-blind", action="store_true", help="make every image grey, with a mean of 128")
    add("--model", default=EDGE2FC_MODEL, metavar="M", help="Edge2FC (default: %(default)s)")
    add("--source-model", default=DIFFEDGES_MODEL, metavar="M", help="DiffEdges (default: %(default)s)")
    add("--generator-photos", type=Path, nargs="+", default=[], metavar="DIR", help="more photos, for PermuteAug only")
    add("--network", default=DINOV2, help="for FID and the kernel distance (default: %(default)s)")
    add("--verifier", choices=VERIFIER_PRESETS, help="default: the preset's")
    for name in ("seeds", "steps", "identities", "generator-steps"):
        add(f"--{name}", type=int, metavar="N", help="default: the preset's")
    add(
        "--few-people", type=int, metavar="N", help="repeat all rows with N real people (default: 8 for scaling; 0: no)"
    )
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="stages to run at once (default: one for each core up to 4, or 1 on a GPU)",
    )
    add("--dry-run", action="store_true", help="only say what would run")

    add = command(commands.convert)
    add("checkpoint", type=Path, metavar="CHECKPOINT")
    add("out", type=Path, metavar="OUT", help="a new or empty folder")
    add(
        "--data-credit", default="", metavar="TEXT", help="the source and licence of its training photos, for the cards"
    )

    add = command(commands.publish)
    add("folder", type=Path, metavar="FOLDER")
    add("repo_id", metavar="REPO_ID", help="user/name")
    add("--public", action="store_false", dest="private")
    add("--allow-real-photos", action="store_true", help="needed for a set that holds real people")

    add = command(commands.studio)
    add("--model", default=EDGE2FC_MODEL, metavar="M", help="Edge2FC (default: %(default)s)")
    add("--verifier", default=VERIFIER_MODEL, metavar="M", help="default: %(default)s")
    add_face_options(add)
    add("--port", type=int, help="default: 7860, or the next that is free")
    return parser


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    options = vars(build_parser().parse_args(argv))
    # Importing torch and diffusers makes a million lasting objects, which the collector would search again and again.
    gc.set_threshold(100_000)
    keep_freed_memory()
    if face_models := options.pop("face_models", None):
        os.environ[FACE_MODELS_VARIABLE] = face_models
    options.pop("run")(**options)
