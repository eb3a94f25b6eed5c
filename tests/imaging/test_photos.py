import struct

import numpy as np
import pytest
import torch
from PIL import Image, TiffImagePlugin, TiffTags

from fc_diffusers import ForeheadVerifier, load_foreheads, prepare
from fc_diffusers.imaging.photos import read_photo

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 96, 3), np.uint8)
# By the formulas of CSS Color 4, these are one colour.
IN_P3, IN_SRGB = (200, 140, 110), (210, 137, 105)


def display_p3_profile():
    """An ICC profile, from Apple's published colorants and curve."""

    def numbers(*values):
        return struct.pack(f">{len(values)}i", *(round(65536 * value) for value in values))

    white = numbers(0.9642, 1, 0.8249)
    curve = b"para\0\0\0\0\0\3\0\0" + numbers(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    colorants = {b"r": (0.5151, 0.2412, -0.0011), b"g": (0.2920, 0.6922, 0.0419), b"b": (0.1571, 0.0666, 0.7841)}
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + numbers(*xyz) for name, xyz in colorants.items()}
    tags |= {name + b"TRC": curve for name in colorants} | {b"wtpt": b"XYZ \0\0\0\0" + white}
    offset, table = 132 + 12 * len(tags), struct.pack(">I", len(tags))
    for name, content in tags.items():
        table, offset = table + name + struct.pack(">II", offset, len(content)), offset + len(content)
    header = struct.pack(">I4x4s12s12x4s28x12s48x", offset, b"\4", b"mntrRGB XYZ ", b"acsp", white)
    return header + table + b"".join(tags.values())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jpg", {"icc_profile": display_p3_profile(), "quality": 100}),
        ("a.png", {"icc_profile": display_p3_profile()}),
        ("a.heic", {"save_nclx_profile": True, "color_primaries": 12, "quality": 100}),
    ],
)
def test_display_p3_becomes_srgb_and_stays_so_in_a_set(tmp_path, name, options):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (96, 32), IN_P3).save(tmp_path / "photos" / name, **options)
    for folder in (tmp_path / "photos", prepare(tmp_path / "photos", tmp_path / "set")):
        np.testing.assert_allclose(load_foreheads(folder)[0]["image"].getpixel((9, 9)), IN_SRGB, atol=2)


def test_a_turned_photo_with_an_odd_tag_is_read(tmp_path):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[0x0112], tags[0x010E] = 6, "72 dpi"
    assert tags.tagtype[0x010E] == TiffTags.ASCII
    exif = (b"Exif\0\0II*\0\x08\0\0\0" + tags.tobytes(8)).replace(b"\x0e\x01\x02\0", b"\x1a\x01\x02\0")
    Image.fromarray(PIXELS).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
    assert Image.open(tmp_path / "a.jpg").getexif()[0x011A] == "72 dpi"
    np.testing.assert_allclose(read_photo(tmp_path / "a.jpg"), PIXELS, atol=5)


def test_avif_is_read(tmp_path):
    Image.new("RGB", (96, 32), IN_SRGB).save(tmp_path / "a.avif")
    np.testing.assert_allclose(load_foreheads(tmp_path)[0]["image"].getpixel((9, 9)), IN_SRGB, atol=3)


def test_one_photo_is_one_photo_in_every_form(photos):
    verifier, picture = ForeheadVerifier.from_pretrained("verifier-plain"), Image.open(photos / "p100-0" / "0.png")
    pixels, grey = np.array(picture), np.array(picture.convert("L"))
    tensor = torch.from_numpy(pixels)
    forms = [np.array(picture.convert("RGBA")), grey[..., None], pixels.astype(np.uint16) * 257, tensor]
    forms += [tensor.permute(2, 0, 1), (tensor.permute(2, 0, 1) / 255).requires_grad_(), torch.from_numpy(grey)[None]]
    for form in forms:
        np.testing.assert_allclose(verifier.compare(form, picture), [[1]], atol=2e-3)
    assert verifier.compare(np.stack([grey] * 5), tensor.permute(2, 0, 1).expand(2, -1, -1, -1)).shape == (5, 2)
    for wrong, cause in (
        (pixels.transpose(2, 0, 1), "one photo or 3"),
        (pixels[..., :2], "shape"),
        (pixels * 1.0, "lie in"),
    ):
        with pytest.raises(ValueError, match=cause):
            verifier.compare(wrong, picture)
