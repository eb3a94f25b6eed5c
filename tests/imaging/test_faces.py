import os
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage import data

from fc_diffusers import ForeheadVerifier, Gallery, crop_forehead
from fc_diffusers.imaging.faces import networks
from fc_diffusers.verification import inspection

MOLE = (350, 225)


def drawn_on(photo, shape, *arguments, **style):
    photo = photo.copy()
    getattr(ImageDraw.Draw(photo), shape)(*arguments, **style)
    return photo


def mole_in(crop):
    """As shares of the crop's sides."""
    small = np.asarray(crop.convert("L").resize((192, 64)), np.float32)[4:-4, 24:-24]
    x, y = cv2.minMaxLoc(cv2.GaussianBlur(small, (0, 0), 2) / cv2.GaussianBlur(small, (0, 0), 6))[2]
    return (x + 24) / 192, (y + 4) / 64


def beside(first, second):
    both = Image.new("RGB", (first.width + second.width, first.height), "gray")
    both.paste(first)
    both.paste(second, (first.width, 0))
    return both


CHANGES = {
    "tilted": lambda photo: photo.rotate(35, Image.Resampling.BICUBIC, expand=True),
    "on its side": lambda photo: photo.rotate(90, expand=True),
    "upside down": lambda photo: photo.rotate(180),
    "shrunk": lambda photo: photo.resize((300, 336)),
    "enlarged": lambda photo: photo.resize((3000, 3360)),
    "far away": lambda photo: ImageOps.expand(photo, (2000, 300, 300, 1500), "gray"),
    "grey": lambda photo: np.asarray(photo.convert("L")),
    "dark": lambda photo: photo.point(lambda level: 110 * (level / 255) ** 1.5),
    "masked": lambda photo: drawn_on(
        photo, "polygon", [(240, 360), (375, 335), (510, 365), (470, 530), (280, 525)], "lightblue"
    ),
    "glasses": lambda photo: drawn_on(photo, "rounded_rectangle", (255, 280, 495, 340), 20, outline="black", width=7),
    "close-up": lambda photo: photo.crop((210, 110, 540, 360)),
    "beside a smaller face": lambda photo: beside(photo, ImageOps.mirror(photo).resize((450, 504))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_mole_keeps_its_place_in_the_crop(face, change):
    photo = drawn_on(face, "circle", MOLE, 4, "saddlebrown")
    plain, changed = crop_forehead(photo), crop_forehead(CHANGES[change](photo))
    assert changed.width == 3 * changed.height
    assert mole_in(plain) == pytest.approx((0.34, 0.4), abs=0.15)
    assert (np.abs(np.subtract(mole_in(changed), mole_in(plain))) < (0.05, 0.16)).all()


def test_no_eye_reaches_the_crop(face):
    for eye in ((307, 300), (445, 307)):
        face = drawn_on(face, "circle", eye, 9, "blue")
    red, _, blue = np.moveaxis(np.asarray(crop_forehead(face), int), 2, 0)
    assert (red > blue).all()


def test_a_fair_fringe_is_seen(portrait):
    with pytest.raises(ValueError, match="has hair"):
        crop_forehead(portrait)


def test_crops_pass_through(photos):
    for path in sorted(photos.glob("*/1.png")):
        for photo in (Image.open(path), Image.open(path).resize((224, 224))):
            np.testing.assert_array_equal(crop_forehead(photo), photo)


def with_fringe(photo):
    photo, rng = photo.copy(), np.random.default_rng(0)
    for x, shade in zip(rng.uniform(250, 500, 150), rng.uniform(0.5, 1.1, 150), strict=True):
        ImageDraw.Draw(photo).line((x, 130, x + 8, 262), tuple(int(shade * each) for each in (200, 160, 110)), 2)
    return photo


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda face: data.coffee(), "shows no face"),
        (lambda face: data.rocket(), "shows no face"),
        (lambda face: Image.new("RGB", (640, 480), "tan"), "shows no face"),
        (lambda face: face.crop((0, 215, 750, 840)), "cut off"),
        (lambda face: beside(face, face), "2 faces, and none is clearly the largest"),
        (lambda face: face.resize((125, 140)), "forehead of only"),
        (with_fringe, "hair"),
        (lambda face: drawn_on(face, "rectangle", (230, 100, 520, 245), "navy"), "something else"),
    ],
)
def test_a_photo_without_one_usable_forehead_gets_the_reason(face, spoil, reason):
    with pytest.raises(ValueError, match=f"the photo .*{reason}"):
        crop_forehead(spoil(face))


def test_verdicts_and_galleries_take_whole_faces_and_show_their_crops(photos, with_forehead):
    one, other = (with_forehead(Image.open(photos / name / "0.png")) for name in ("p100-0", "p100-1"))
    verifier, tilted = ForeheadVerifier.from_pretrained("verifier-small"), one.rotate(15, Image.Resampling.BICUBIC)
    verdict = verifier.verify(one, tilted)
    assert verdict.match
    assert "second photo's forehead was cropped" in str(verdict)
    np.testing.assert_array_equal(verdict.crops[1], crop_forehead(tilted))
    gallery = Gallery(verifier).add("other", other).add("one", one)
    assert [each.identity for each in gallery.search(tilted)] == ["one", "other"]
    np.testing.assert_array_equal(gallery.last_crops[0][1], verdict.crops[1])


def test_a_folder_of_faces_is_enrolled_without_a_notice(face, tmp_path, caplog):
    face.save(tmp_path / "anna.jpg")
    assert Gallery(ForeheadVerifier.from_pretrained("verifier-small")).enrol(tmp_path).identities == ["anna"]
    assert caplog.messages == []


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """Serves the models on loopback, for a machine that has none yet."""
    served, asked = shutil.copytree(os.environ["FC_FACE_MODELS"], tmp_path / "served"), []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(networks, "MAKER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(networks.pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.delenv("FC_FACE_MODELS")
        yield served, asked
        server.shutdown()
    networks._load.cache_clear()
    inspection._networks_or_why_not.cache_clear()


def test_models_are_fetched_once_and_again_if_they_decay(face, maker, tmp_path):
    served, asked = maker
    expected = crop_forehead(face, served)
    for requests, decayed in ((2, None), (2, "face_landmark.tflite"), (3, None)):
        networks._load.cache_clear()
        assert (crop_forehead(face), len(asked)) == (expected, requests)
        if decayed:
            (tmp_path / "cache" / decayed).write_bytes(b"decayed")


@pytest.mark.parametrize(
    ("spoil", "fetched", "named"),
    [(Path.unlink, "HTTPError", "does not exist"), (lambda path: path.write_bytes(b"x"), "another file", "is damaged")],
)
def test_a_missing_or_wrong_model_is_named_and_crops_need_none(face, photos, maker, tmp_path, spoil, fetched, named):
    spoil(maker[0] / "face_landmark.tflite")
    with pytest.raises(OSError, match=rf"face_landmark\.tflite could not be fetched.*{fetched}.*--face-models"):
        crop_forehead(face)
    with pytest.raises(OSError, match=rf"face_landmark\.tflite {named}"):
        crop_forehead(face, maker[0])
    assert not (tmp_path / "cache" / "face_landmark.tflite").exists()
    verifier, crop = ForeheadVerifier.from_pretrained("verifier-small"), Image.open(photos / "p100-0" / "0.png")
    assert verifier.verify(crop, crop.resize((192, 128))).match
    with pytest.raises(ValueError, match="No face was looked for, as the face model"):
        verifier.verify(crop, face)
