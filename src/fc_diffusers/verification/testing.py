"""Testing a verifier on a folder of people."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fc_diffusers.data.people import COVER, People, Photos
from fc_diffusers.runtime.devices import best_device
from fc_diffusers.runtime.folders import check_folder
from fc_diffusers.verification.controls import colour_controls
from fc_diffusers.verification.groups import list_groups, rates_by_group
from fc_diffusers.verification.identification import identification_rates
from fc_diffusers.verification.one_threshold import Groups, OneThreshold, load_groups
from fc_diffusers.verification.overlaps import seen_photos
from fc_diffusers.verification.protocol import require_pairs, score_people
from fc_diffusers.verification.reports import report_folder, write_test_report
from fc_diffusers.verification.verifier import ForeheadVerifier

FORMAT_VERSION = 1
_KIND = "test report"
logger = logging.getLogger(__name__)


def evaluate_verifier(
    model: str | Path | ForeheadVerifier,
    photos: Photos,
    output: str | Path | None = None,
    where: Sequence[str] = (),
    by: Sequence[str] | None = None,
    allow_training_people: bool = False,
    groups: Groups | None = None,
) -> dict[str, Any]:
    """A verifier's error rates on these people: what `fc-diffusers test --json` prints.

    Args:
        model: A verifier, or its bundled name, folder or Hub id.
        photos: Folders, sets or datasets, by identity.
        output: A folder for the scores, tables and plots. It also gets a sheet that shows some of the photos.
        where: Conditions such as `session=2`, which select photos.
        by: Metadata columns to give rates by, besides skin tone. By default, all that have 2 to 12 values.
        allow_training_people: Score people whom the verifier or its generator learned from, though that flatters it.
        groups: More photos that one threshold must serve too, by name: each is a source of photos, conditions that
            select from `photos`, or a list of both, as in `{"creased": ["strangers", "crease_score>=8"]}`.

    Example:
        >>> evaluate_verifier("verifier-small", "photos/test")["eer_percent"]
        2.67
    """
    is_loaded = isinstance(model, ForeheadVerifier)
    verifier: Any = model if is_loaded else ForeheadVerifier.from_pretrained(model).to(best_device())
    config = verifier.config
    cover = max(config.height, COVER[0]), max(config.width, COVER[1])
    people = People.load(photos, where, cover)
    require_pairs(people, photos if isinstance(photos, str | Path) else "the test data")
    traits, named = list_groups(people, [by] if isinstance(by, str) else by), load_groups(people, groups or {}, cover)
    everybody = People.joined([*named.values()])
    seen = seen_photos(verifier.provenance.hashes, everybody)
    seen_people = len({*everybody.identities[seen]})
    if seen_people and not allow_training_people:
        raise ValueError(
            f"the verifier, or its generator, learned from {everybody.names[seen][0]}, so its figures would flatter: "
            f"leave out the {seen_people} people whom it saw, or give --allow-training-people"
        )
    calibration_people = len({*everybody.identities[seen_photos(verifier.provenance.calibration, everybody)]})
    if calibration_people:
        logger.warning(
            "notice: the threshold was set on %d of these people, which flatters the rates at it", calibration_people
        )
    folder = None if output is None else Path(output).expanduser()
    inputs = {"verifier": verifier.fingerprint, "photos": everybody.fingerprint()} if folder else {}
    if folder:
        check_folder(folder, _KIND, inputs)

    scored, controls = score_people(verifier.compare, people), colour_controls(people, config.tone_blind)
    by_name = {name: scored if each is people else score_people(verifier.compare, each) for name, each in named.items()}
    results = {
        "format_version": FORMAT_VERSION,
        "verifier": config.get("_name_or_path"),
        "tone_blind": config.tone_blind,
        "people": len(people.roster),
        "photos": len(people),
        "training_people": seen_people,
        "calibration_people": calibration_people,
        **scored.summary(),
        **identification_rates(scored, both_ways=not (people.roles != "").any()),
        "at_threshold": None if config.threshold is None else scored.rates_at(config.threshold),
        "groups": {name: rates_by_group(scored, people, each, config.threshold) for name, each in traits.items()},
        "one_threshold": OneThreshold(by_name).summary(config.threshold) if groups else None,
        "controls": {name: pairs.summary() for name, pairs in controls.items()},
    }
    if folder:
        with report_folder(folder, _KIND, inputs):
            write_test_report(folder, results, people, scored, controls)
    return results
