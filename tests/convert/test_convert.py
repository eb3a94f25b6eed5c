import json
import os

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from fc_diffusers import CreasePromptPipeline, Edge2FCPipeline, ForeheadVerifier, convert_checkpoint
from fc_diffusers.convert.edge2fc import convert_edge2fc


def ruled_weight(index, name, shape):
    a = np.random.RandomState(index).standard_normal(shape)
    if name.endswith("num_batches_tracked"):
        return 0
    if len(shape) > 1:
        return a / np.sqrt(np.prod(shape[1:]))
    if name.endswith("running_var"):
        return 1 + 0.1 * np.abs(a)
    return 0.1 * a + (name.endswith(".weight") and a.size > 1)


def ruled_weights(layout):
    entries = enumerate(json.loads(layout.read_text()))
    return {name: torch.tensor(ruled_weight(index, name, shape)).float() for index, (name, shape) in entries}


def ruled_input(*shape):
    return torch.tensor(np.random.RandomState(12345).uniform(-1, 1, shape)).float()


@torch.no_grad()
def test_edge2fc_computes_what_the_authors_averaged_weights_do(reference, tmp_path):
    averaged = ruled_weights(reference / "edge2fc_small_layout.json")
    live = {name: torch.zeros_like(value) for name, value in averaged.items()} | {"m_t": torch.zeros(1000)}
    torch.save({"model": live, "ema": averaged, "step": 9, "epoch": 1}, tmp_path / "last_model.pth")
    pipe = Edge2FCPipeline.from_pretrained(convert_checkpoint(tmp_path / "last_model.pth", tmp_path / "out"))
    output = pipe.unet(ruled_input(2, 6, 32, 32), torch.tensor([3, 871])).sample
    np.testing.assert_allclose(output, np.load(reference / "edge2fc_small_output.npy"), atol=1e-4)
    assert pipe(CreasePromptPipeline(mix="grid")(), 1).images[0].size == (128, 128)
    assert pipe.config.num_inference_steps == 200


def test_every_weight_of_the_full_network_has_its_place(reference):
    layout = json.loads((reference / "edge2fc_full_layout.json").read_text())
    pipe = convert_edge2fc({name: torch.empty(shape, device="meta") for name, shape in layout}, "")
    assert pipe.unet.num_parameters() == sum(np.prod(shape) for _, shape in layout[6:]) == 237_094_787


@torch.no_grad()
def test_fhcvs_computes_what_the_authors_does(reference, tmp_path):
    torch.save(ruled_weights(reference / "fhcvs_layout.json"), tmp_path / "resnet18.pth")
    output = ForeheadVerifier.from_pretrained(convert_checkpoint(tmp_path / "resnet18.pth", tmp_path / "out"))(
        ruled_input(2, 3, 224, 224)
    )
    recorded = np.load(reference / "fhcvs_output.npz")
    np.testing.assert_allclose(F.normalize(output), recorded["embedding"], atol=1e-4)
    np.testing.assert_allclose(output.norm(dim=1), recorded["norm"].ravel(), rtol=1e-4)


def test_code_is_never_run_and_wrong_files_are_explained(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    file = tmp_path / "model.pth"
    for content, kept, message in (
        ({"model": MakesAFolder()}, None, "pickled code"),
        ({"weight": torch.ones(3)}, None, "neither Edge2FC nor FHCVS"),
        ({"fc5.weight": torch.ones(3)}, None, "differs from the released network"),
        ({"fc5.weight": torch.ones(300)}, 700, "cut short"),
        ({}, 0, "cut short"),
    ):
        torch.save(content, file)
        file.write_bytes(file.read_bytes()[:kept])
        with pytest.raises(ValueError, match=message):
            convert_checkpoint(file, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["model.pth"]
