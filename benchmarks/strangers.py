"""Whether a set's people are more alike than real creased strangers are, first image against first image."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fc_diffusers import ForeheadVerifier
from fc_diffusers.data.people import People
from fc_diffusers.defaults import AUDIT_MODEL
from fc_diffusers.verification.pairs import interval_percent
from fc_diffusers.verification.protocol import score_people

PAIRS = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("creased", type=Path, nargs="+", help="real strangers, with a crease_score")
    parser.add_argument("--verifier", default=AUDIT_MODEL, help="one that never saw this generator's people")
    arguments = parser.parse_args()
    verifier, people = ForeheadVerifier.from_pretrained(arguments.verifier), People.load(arguments.set)
    firsts, threshold, scores = people.originals[people.is_first], verifier.config.threshold, []
    # Everybody is compared within a group, and groups are just large enough to give that many pairs.
    groups = max(1, len(firsts) // (2 * PAIRS // len(firsts) + 1))
    for members in tqdm(np.array_split(np.arange(len(firsts)), groups), unit="group"):
        templates = verifier.encode(firsts[members])
        scores.append(verifier.match(templates, templates)[np.triu_indices(len(members), 1)])
    real = score_people(verifier.compare, People.load(arguments.creased, ["crease_score>=8"]))
    print("| Strangers | Pairs | Accepted % | Median score | 99th percentile | Highest |\n" + "|---" * 6 + "|")
    for title, each in {f"{len(firsts):,} generated": np.concatenate(scores), "Real, creased": real.scores}.items():
        spread = " | ".join(f"{score:.3f}" for score in np.quantile(each, (0.5, 0.99, 1)))
        print(f"| {title} | {len(each):,} | {100 * (each >= threshold).mean():.1f} | {spread} |")
    interval = interval_percent(real.resampled_rates(np.array([threshold]))[0][:, 1])
    print("\nThe real rate's 95% interval is {:.1f} to {:.1f}.".format(*interval))


if __name__ == "__main__":
    main()
