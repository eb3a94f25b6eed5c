import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import face_models

# The two downloads, before the network is closed. Workers and child processes find it closed already.
if "FC_FACE_MODELS" not in os.environ:
    os.environ["FC_FACE_MODELS"] = face_models.fetch()
if "HF_HUB_OFFLINE" not in os.environ:
    fetch = "import huggingface_hub as hub; hub.snapshot_download(%r, allow_patterns=['*.json', '*.safetensors'])"
    subprocess.run([sys.executable, "-c", fetch % "microsoft/resnet-18"], check=True)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, (os.getenv("PYTHONPATH"), str(Path(__file__).parent / "startup")))
)
# The guard sees neither Xet's connections nor gloo's, and a proxy on loopback would pass it.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_XET": "1", "no_proxy": "*"}
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
# Tests run side by side, and their networks are too small to gain from threads.
os.environ["OMP_NUM_THREADS"] = "1"

import datasets
import loopback_only  # noqa: F401
import numpy as np
import pytest
from accelerate.state import AcceleratorState, GradientState
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.signal.windows import tukey
from skimage.data import astronaut
from transformers import ResNetConfig, ResNetModel

from fc_diffusers import CreasePromptPipeline, Edge2FCPipeline
from fc_diffusers.data.people import People


@pytest.fixture(scope="session", autouse=True)
def private_datasets_cache(tmp_path_factory):
    datasets.config.HF_DATASETS_CACHE = tmp_path_factory.mktemp("datasets-cache")


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """accelerate keeps one precision for the life of a process."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()


@pytest.fixture(scope="session")
def reference():
    folder = Path(os.environ.get("FC_REFERENCE_DIR", "missing"))
    if not folder.is_dir():
        pytest.skip("FC_REFERENCE_DIR does not name the recorded outputs of the authors' code")
    return folder


@pytest.fixture(scope="session")
def pipe():
    pipeline = Edge2FCPipeline.from_pretrained("edge2fc-small")
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@pytest.fixture(scope="session")
def lines():
    """The generator without a relief. Its people are those that the shipped verifiers know best."""
    pipeline = Edge2FCPipeline.from_pretrained("edge2fc-lines")
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@pytest.fixture(scope="session")
def write_people(lines):
    """Generated people stand in for a user's photos."""

    def write(folder, people, photos, seed):
        prompts = CreasePromptPipeline(crease_model=lines.creases)(people, photos, seed=seed)
        for prompt, image in zip(prompts, lines(prompts).images, strict=True):
            path = folder / f"p{seed}-{prompt.identity.index}" / f"{prompt.sample}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            image.save(path)
        return folder

    return write


@pytest.fixture(scope="session")
def photos(write_people, tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("photos"), 14, 3, seed=100)


@pytest.fixture(scope="session")
def other_photos(write_people, tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("other-photos"), 6, 3, seed=101)


@pytest.fixture(scope="session")
def portrait():
    """NASA's public-domain one, which scikit-image holds. It has a fringe, and eyes at (307, 300) and (445, 307)."""
    return Image.fromarray(astronaut()).crop((100, 0, 350, 280)).resize((750, 840), Image.Resampling.BICUBIC)


@pytest.fixture(scope="session")
def with_forehead(portrait):
    """That portrait, with a generated forehead in the place of the fringe."""

    def paint(forehead):
        relief = np.asarray(forehead.convert("L").resize((300, 100), Image.Resampling.BICUBIC), float)
        pixels, share = np.asarray(portrait, float), np.outer(tukey(100, 0.15), tukey(300, 0.15))[..., None]
        skin = (relief / gaussian_filter(relief, 8))[..., None] * (205, 170, 145)
        pixels[166:266, 230:530] += share * (skin - pixels[166:266, 230:530])
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    return paint


@pytest.fixture(scope="session")
def face(with_forehead, photos):
    return with_forehead(Image.open(photos / "p100-9" / "0.png"))


@pytest.fixture(scope="session")
def tiny_network(tmp_path_factory):
    """A real one would spend most of a test on features."""
    folder = tmp_path_factory.mktemp("networks") / "tiny"
    ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])).save_pretrained(folder)
    return folder


@pytest.fixture
def snapshot():
    return lambda folder: {
        str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()
    }


@pytest.fixture
def largest_difference():
    return lambda a, b: np.abs(np.array([np.asarray(x) for x in a], int) - [np.asarray(x) for x in b]).max()


@pytest.fixture(scope="session")
def as_people():
    def make(images, identities, **columns):
        pictures = [Image.fromarray(np.ascontiguousarray(image)) for image in images]
        return People.of(
            datasets.Dataset.from_dict({"image": pictures, "identity": [*map(str, identities)], **columns})
        )

    return make


@pytest.fixture(scope="session")
def resaved():
    def resave(pixels):
        file = BytesIO()
        Image.fromarray(pixels).resize((300, 100)).save(file, "JPEG", quality=92)
        return np.asarray(Image.open(file))

    return resave
