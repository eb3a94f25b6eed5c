import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from fc_diffusers import Crease, CreaseModel, CreasePromptPipeline, Identity, PromptFormat
from fc_diffusers.creases.drawing import draw_creases
from fc_diffusers.creases.fitting import find_spots, fit_crease_model
from fc_diffusers.creases.identity import draw_identities


def photo_with(rows, depth, rng, arch=0.0):
    x = np.linspace(1, 11, 6)
    creases = [Crease("principal", tuple(zip(x, y + arch * (x / 6 - 1) ** 2, strict=True)), (depth,)) for y in rows]
    return (170 - 0.2 * draw_creases(creases, PromptFormat()) + rng.normal(0, 0.5, (64, 192))).astype(np.uint8)


def principal(model, mix="fitted"):
    people = islice(draw_identities(mix, 0, model), 60)
    return [[crease for crease in person.creases if crease.kind == "principal"] for person in people]


@pytest.mark.parametrize(("rows", "arch"), [((3, 8), 1.0), ((2.5, 4.5, 6.5, 8.5), -0.8)])
def test_drawn_creases_have_the_number_spacing_length_and_curvature_of_the_photos(rows, arch):
    rng = np.random.default_rng(0)
    model = fit_crease_model([photo_with(rows, 0.5, rng, arch) for _ in range(12)])
    people = principal(model)
    assert np.mean([len(creases) for creases in people]) == pytest.approx(len(rows), abs=0.2)
    paths = np.array([[crease.trace(21) for crease in creases] for creases in people if len(creases) == len(rows)])
    assert np.median(np.diff(paths[:, :, 10, 1])) == pytest.approx(rows[1] - rows[0], rel=0.15)
    assert np.median(np.ptp(paths[..., 0], axis=-1)) == pytest.approx(9.5, abs=1)
    x, y = paths[:, 0].reshape(-1, 21, 2).transpose(2, 0, 1)
    bends = [np.polyfit(across / 6 - 1, down, 2)[0] for across, down in zip(x, y, strict=True)]
    assert np.median(bends) == pytest.approx(arch, abs=0.25)


def test_depth_follows_the_photos_and_the_deep_mix_goes_beyond_them():
    rng = np.random.default_rng(0)
    faint, strong = (fit_crease_model([photo_with((3, 8), depth, rng) for _ in range(9)]) for depth in (0.2, 0.6))
    low, high, raised = (
        np.mean([np.mean(crease.depths) for creases in principal(*arguments) for crease in creases])
        for arguments in ((faint,), (strong,), (faint, "deep"))
    )
    assert high / low == pytest.approx(3, rel=0.25)
    assert raised > 2 * low


def test_spots_are_found_and_creases_are_not_spots():
    y, x = np.mgrid[:64, :192]
    photo = photo_with((9,), 0.6, np.random.default_rng(0)).astype(float)
    for column in (40, 120):
        photo *= np.exp(-0.15 * np.exp(-((x - column) ** 2 + (y - 20) ** 2) / (2 * 1.5**2)))
    radii, depths = find_spots(photo.astype(np.uint8)).T
    assert radii * PromptFormat().pixels_per_unit[0] == pytest.approx([1.5, 1.5])
    assert depths == pytest.approx([0.13, 0.13], rel=0.25)


def test_one_blank_photo_still_gives_a_model_that_survives_json():
    model = fit_crease_model([np.full((64, 192, 3), 128, np.uint8)])
    assert all(len(creases) >= 2 for creases in principal(model, "deep"))
    assert principal(CreaseModel(**json.loads(json.dumps(model.to_dict()))), "deep") == principal(model, "deep")


def test_fitted_identities_can_be_stored_and_edited():
    person = next(each for each in CreasePromptPipeline()(9).identities if each.spots)
    assert Identity.from_dict(json.loads(json.dumps(person.to_dict()))) == person
    whole, edited = CreasePromptPipeline()(identities=[person, replace(person, creases=person.creases[1:])]).images
    assert np.sum(edited) < np.sum(whole)
