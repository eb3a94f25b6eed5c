"""Verifiers under one threshold for clean pairs, phone pairs and creased strangers, and what a cohort does for them."""

import argparse
from pathlib import Path

import numpy as np

from fc_diffusers import ForeheadVerifier
from fc_diffusers.data.people import People
from fc_diffusers.training.verifiers.cohorts import real_cohort
from fc_diffusers.verification.groups import lightness_by_person
from fc_diffusers.verification.one_threshold import OneThreshold, load_groups, mean_over_seeds
from fc_diffusers.verification.protocol import score_people
from fc_diffusers.verification.tables import seeded_threshold_cells


def left_against_right(people: People) -> People:
    turned = people.where(["role=probe"])
    roles = np.where(np.char.startswith(turned.column("view"), "left"), "probe", "gallery")
    return People(turned.rows.assign(role=roles), turned.names, turned.originals, turned.images)


def halves_by_tone(people: People) -> list[People]:
    """The darker half of the people, and the lighter."""
    labels = lightness_by_person(people).sort_values().index.to_numpy()
    return [people.select(np.isin(people.labels, half)) for half in np.array_split(labels, 2)]


def print_table(cells: list) -> None:
    header, *rows = (f"| {' | '.join(row)} |" for row in cells)
    print("\n".join([header, "|---" * len(cells[0]) + "|", *rows, ""]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean", type=Path, help="unseen people, with roles and views")
    parser.add_argument("phone", type=Path, help="the same, with poor probes")
    parser.add_argument("creased", type=Path, nargs="+", help="strangers, with a crease_score")
    parser.add_argument("--group", nargs="+", action="append", required=True, help="a title, then a model a seed")
    parser.add_argument("--controls", type=Path, help="also give each cohort's place to these real people, and to none")
    arguments = parser.parse_args()
    clean = People.load(arguments.clean)
    groups = load_groups(clean, {"phone": arguments.phone, "creased": [*arguments.creased, "crease_score>=8"]})
    cohorts = (
        {"no cohort": [], "real cohort": real_cohort(People.load(arguments.controls).images)}
        if arguments.controls
        else {}
    )
    shared, stored = {}, [["Verifier", "Left against right: EER %", "Creased: FMR %", "Darker half", "Lighter half"]]
    stored[0] += ["Clean: FNMR %", "Phone: FNMR %"]
    for title, *models in arguments.group:
        verifiers = [*map(ForeheadVerifier.from_pretrained, models)]

        def score(verifiers: list[ForeheadVerifier] = verifiers) -> list[OneThreshold]:
            return [
                OneThreshold({name: score_people(each.compare, group) for name, group in groups.items()})
                for each in verifiers
            ]

        runs, rates = score(), []
        shared[title] = mean_over_seeds(runs)
        for verifier, run in zip(verifiers, runs, strict=True):
            strangers = [
                run.groups["creased"],
                *(score_people(verifier.compare, half) for half in halves_by_tone(clean)),
            ]
            threshold = verifier.config.threshold
            rates.append([100 * score_people(verifier.compare, left_against_right(clean)).metrics.eer])
            rates[-1] += [pairs.rates_at(threshold)["fmr_percent"] for pairs in strangers]
            rates[-1] += [run.groups[name].rates_at(threshold)["fnmr_percent"] for name in ("all", "phone")]
        stored.append([title, *(f"{rate:.1f}" for rate in np.mean(rates, axis=0))])
        for name, strangers in cohorts.items() if verifiers[0].cohort else ():
            for verifier in verifiers:
                verifier.set_cohort(strangers)
            shared[f"{title}, {name}"] = mean_over_seeds(score())
    print_table([*seeded_threshold_cells(shared, "Verifier")])
    print_table(stored)


if __name__ == "__main__":
    main()
