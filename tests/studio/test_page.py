"""The studio in real browsers, used at a person's pace.

Each is Playwright's own build, if `playwright install` has fetched that. Otherwise Chromium is found on the PATH, and a
stock Firefox is named in FC_FIREFOX; ESR 153 needs Playwright 1.59.
"""

import base64
import json
import os
import re
import shutil
from io import BytesIO
from pathlib import Path

import datasets
import numpy as np
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from fc_diffusers import CreasePromptPipeline, Identity, PromptFormat, load_foreheads
from fc_diffusers.creases.drawing import draw_creases
from fc_diffusers.studio.server import serving

expect.set_options(timeout=30_000)
CHROMIUM_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
CHROMIUM_FLAGS += ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
SLOW_SERVER = """() => {
  const quick = fetch;
  fetch = (...all) => quick(...all).then((answer) => new Promise((resolve) => setTimeout(resolve, 400, answer)));
}"""


@pytest.fixture(scope="module")
def address():
    with serving("edge2fc-small", "verifier-small", 0) as found:
        yield found


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def browser(request, face, tmp_path_factory):
    name = request.param
    with sync_playwright() as playwright:
        kind, options = getattr(playwright, name), {}
        if not Path(kind.executable_path).exists():
            if not (found := {"chromium": shutil.which(name), "firefox": os.getenv("FC_FIREFOX")}.get(name)):
                pytest.skip(f"{name} is not installed")
            options = {"executable_path": found} | ({"channel": "moz-firefox"} if name == "firefox" else {})
        if name == "chromium":
            face.save(webcam := tmp_path_factory.mktemp("webcam") / "face.mjpeg", "JPEG", quality=95)
            options["args"] = [*CHROMIUM_FLAGS, f"--use-file-for-fake-video-capture={webcam}"]
        with kind.launch(**options) as launched:
            yield launched


class Studio:
    def __init__(self, page):
        self.page, self.status = page, page.get_by_label("Status")

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def type_seed(self, seed, delay=0):
        self.page.get_by_label("Seed", exact=True).fill("")
        self.page.get_by_label("Seed", exact=True).press_sequentially(str(seed), delay=delay)

    def images(self):
        """Those that the page shows once it says that nothing is pending."""
        expect(self.page.locator("#pending")).to_be_hidden()
        sources = self.page.locator("#mates img").evaluate_all("all => all.map(each => each.src)")
        assert self.page.locator("#photo").get_attribute("href") == sources[0]
        return [Image.open(BytesIO(base64.b64decode(each.partition(",")[2]))) for each in sources]

    def on_screen(self, x, y):
        """From the photo's pixels."""
        box = self.page.locator("#photo").bounding_box()
        return box["x"] + (x + 0.5) * box["width"] / 192, box["y"] + (y + 0.5) * box["height"] / 64

    def draw(self, *places, pause=0):
        for place in places:
            self.page.mouse.click(*self.on_screen(*place))
            self.page.wait_for_timeout(pause)

    def curve(self):
        points = self.page.locator("polyline").last.get_attribute("points")
        return np.array([pair.split(",") for pair in points.split()], float)

    def export(self, folder):
        self.page.get_by_label("Folder").fill(str(folder))
        self.press(re.compile("^Export"))
        expect(self.status).not_to_be_empty()
        return self.status.inner_text()


@pytest.fixture
def visit(browser, address):
    contexts, faults = [], []

    def open_page(width=1280, height=800, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda asked: asked.url.startswith((address, "data:")) or faults.append(asked.url))
        page.goto(address)
        expect(page.locator("#canvas")).to_be_visible()
        expect(page.locator("#pending")).to_be_hidden()
        return Studio(page)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def test_pictures_belong_to_the_settings_on_screen(visit, pipe, largest_difference):
    studio = visit()
    studio.type_seed(4821, delay=200)
    for label, value in {"Brow raise": "0.9", "Light, upward": "-0.5", "pose": "2", "Skin tone": "#6b4430"}.items():
        studio.page.get_by_label(label, exact=True).fill(value)
        studio.page.wait_for_timeout(250)
    studio.page.evaluate(SLOW_SERVER)
    for tone in ("#d0a080", "#8d5524"):
        studio.page.get_by_label("Skin tone").fill(tone)
        assert studio.page.locator("#pending").is_visible()
        studio.page.wait_for_timeout(200)
    options = {"skin_tone": "#8d5524", "capture": {"pose": 2}, "brow_raise": 0.9, "light": (0, -0.5)}
    expected = pipe(CreasePromptPipeline()(1, 10, seed=4821), **options).images
    assert largest_difference(studio.images(), expected) <= 1
    studio.type_seed("4821x")
    expect(studio.status).to_contain_text("whole number")
    expect(studio.page.locator("#mates img").first).to_be_hidden()


def test_quick_clicks_all_count_and_the_fold_is_where_its_curve_is(visit, tmp_path):
    studio, step = visit(), [(30, 36), (96, 36), (98, 31), (150, 36), (170, 30)]
    studio.press("New, without creases")
    studio.draw(*step, pause=350)
    assert studio.page.locator("circle").count() == 5
    studio.press("Finish crease")
    np.testing.assert_allclose(studio.curve()[::12], step, atol=0.4)
    assert 29.5 < studio.curve()[:, 1].min() < studio.curve()[:, 1].max() < 36.5
    studio.draw((60, 5), (60, 15), (60, 25))
    studio.page.keyboard.press("Enter")
    studio.page.get_by_label("Move").check()
    studio.page.mouse.move(*studio.on_screen(60, 15))
    studio.page.mouse.down()
    studio.page.mouse.move(*studio.on_screen(45, 28), steps=4)
    np.testing.assert_allclose(studio.curve()[12], (45, 28), atol=0.6)  # past its neighbour, and still held
    studio.page.mouse.up()
    studio.press("Undo")
    np.testing.assert_allclose(studio.curve()[:, 0], 60, atol=0.4)

    studio.press("Keep this person")
    studio.export(tmp_path / "set")
    drawn = draw_creases(
        Identity.from_dict(json.loads(load_foreheads(tmp_path / "set")[0]["curves"])).creases, PromptFormat()
    )
    assert (drawn[15].argmax(), drawn[:, 70].argmax(), drawn[:, 100].argmax()) == (60, 36, 31)


def test_a_curve_follows_its_fold_when_the_brows_rise(visit, tmp_path):
    studio = visit()
    studio.press("New, without creases")
    studio.draw((40, 50), (150, 50))
    studio.press("Finish crease")
    studio.page.get_by_label("Brow raise", exact=True).fill("1")
    studio.images()
    studio.press("Keep this person")
    studio.export(tmp_path / "set")
    fold = np.asarray(load_foreheads(tmp_path / "set")[0]["crease_mask"])[:, 96].astype(float)
    assert np.average(range(64), weights=fold) == pytest.approx(studio.curve()[6, 1], abs=0.3)
    assert studio.curve()[6, 1] < 48


def test_the_export_is_the_kept_list_and_no_work_is_lost(visit, tmp_path, largest_difference):
    studio, folder = visit(), tmp_path / "set"
    for seed in (1, 2, 3):
        studio.type_seed(seed)
        studio.press("Keep this person")
    studio.page.get_by_label("Draw").check()
    studio.draw((20, 20), (90, 25))
    studio.page.get_by_label("Skin tone").fill("#6b4430")
    shown = studio.images()
    studio.press("Roll a new person")
    studio.page.reload()
    assert "30 images of 3 kept" in studio.export(folder)
    rows = load_foreheads(folder)
    assert len({*rows["identity"]}) == 3
    assert largest_difference(rows["image"][20:], shown) <= 1

    studio.press("Remove deep 1")
    assert "set-earlier-1" in studio.export(folder)
    assert len(datasets.load_dataset(str(folder), split="train")) == 20
    assert len(load_foreheads(tmp_path / "set-earlier-1")) == 30
    assert "cannot open a folder with [" in studio.export(tmp_path / "a [1]")
    assert "holds something else" in studio.export(tmp_path)
    studio.press(re.compile("^deep 3"))
    expect(studio.page.locator("circle")).to_have_count(2)
    assert visit().page.get_by_label("Seed", exact=True).input_value() != visit().page.locator("#seed").input_value()


def test_a_verdict_goes_with_its_photo(visit, photos, face, tmp_path):
    studio = visit()
    studio.page.get_by_role("tab", name="Compare photos").click()
    verdict, (first, second) = studio.page.get_by_label("Verdict"), studio.page.locator(".slot").all()
    for name in ("a.heic", "b.tiff"):
        Image.open(photos / "p100-0" / "0.png").save(tmp_path / name)
    (tmp_path / "broken.jpg").write_bytes(b"no photo")
    face.save(tmp_path / "face.jpg")
    first.locator("input").set_input_files(tmp_path / "a.heic")
    for path, told, outcome in (
        (tmp_path / "b.tiff", "^b.tiff$", "^match"),
        (photos / "p100-1" / "0.png", "^0.png$", "^no match"),
        (tmp_path / "broken.jpg", "^broken.jpg is not an image", "^$"),
        (tmp_path / "face.jpg", "cropped from face.jpg", "^no match"),
    ):
        before = verdict.inner_text()
        second.locator("input").set_input_files(path)
        expect(second.get_by_role("status")).to_have_text(re.compile(told))
        assert not before or verdict.inner_text() != before
        expect(verdict).to_have_text(re.compile(outcome))
    assert first.locator("img").evaluate("picture => picture.naturalWidth") == 192
    if studio.page.context.browser.browser_type.name == "chromium":
        first.get_by_role("button", name="Use the webcam").click()
        first.get_by_role("button", name="Take the photo").click()
        expect(verdict).to_have_text(re.compile("^match.*first photo's forehead was cropped"))


def test_it_fits_a_laptop_and_a_phone_that_draws_by_touch(visit):
    laptop = visit()
    for selector in ("#status", "#tone", "#export", "#instructions", "#mates"):
        expect(laptop.page.locator(selector)).to_be_in_viewport(ratio=1)
    phone = visit(390, 740, has_touch=True)
    assert phone.page.locator("circle").first.bounding_box()["width"] >= 12
    assert phone.page.evaluate("document.documentElement.scrollWidth") <= 390
    phone.page.get_by_label("jpeg").scroll_into_view_if_needed()
    expect(phone.page.locator("#canvas")).to_be_in_viewport(ratio=0.99)
    phone.page.get_by_label("Draw").check()
    if os.getenv("FC_FIREFOX") and phone.page.context.browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot touch a stock Firefox")
    for place in ((30, 20), (90, 30), (160, 20)):
        phone.page.touchscreen.tap(*phone.on_screen(*place))
        phone.page.wait_for_timeout(200)
    np.testing.assert_allclose(phone.curve()[::12], ((30, 20), (90, 30), (160, 20)), atol=1.5)


@pytest.mark.parametrize("header", [{"Origin": "https://example.org"}, {"Host": "example.org"}])
def test_other_sites_cannot_use_it(address, header):
    assert address.startswith("http://127.0.0.1:")
    assert [requests.post(f"{address}api/model", headers=each).status_code for each in ({}, header)] == [200, 403]
