import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageFilter

from fc_diffusers import CreasePromptPipeline, ForeheadVerifier, Gallery
from fc_diffusers.cli.main import main
from fc_diffusers.imaging.quality import judge_photo


@pytest.fixture
def verifier():
    return ForeheadVerifier.from_pretrained("verifier-small")


def test_a_search_ranks_people_by_their_best_photo(verifier, photos):
    gallery, probe = Gallery(verifier), photos / "p100-2" / "2.png"
    enrolled = {f"p100-{n}": [photos / f"p100-{n}" / f"{k}.png" for k in (0, 1)] for n in range(6)}
    for name, files in enrolled.items():
        gallery.add(name, files[0]).add(name, files)
    expected = sorted(((verifier.compare(probe, files).max(), name) for name, files in enrolled.items()), reverse=True)
    found = gallery.search(probe, top=3)
    assert [each.identity for each in found] == [name for _, name in expected[:3]]
    assert [each.similarity for each in found] == pytest.approx([score for score, _ in expected[:3]], abs=1e-5)
    assert (found[0].identity, [each.match for each in found]) == ("p100-2", [True, False, False])
    assert "p100-2" not in [each.identity for each in gallery.remove("p100-2").search(probe, top=9)]
    assert len(gallery) == 5


def test_a_saved_gallery_opens_only_with_its_own_weights(verifier, other_photos, tmp_path):
    gallery, probe = Gallery(verifier).enrol(other_photos), other_photos / "p101-0" / "0.png"
    path = gallery.save(tmp_path / "lab.safetensors")
    assert path.stat().st_mode & 0o077 == 0
    verifier.register_to_config(threshold=0.9)
    assert Gallery.load(path, verifier).search(probe) == gallery.search(probe)
    with pytest.raises(ValueError, match="was made by verifier-small"):
        Gallery.load(path, ForeheadVerifier.from_pretrained("verifier-synthetic"))
    path.write_bytes(path.read_bytes()[:-4000] + bytes(4000))
    with pytest.raises(ValueError, match="damaged"):
        Gallery.load(path, verifier)
    next(verifier.parameters()).data += 1
    with pytest.raises(ValueError, match="weights have changed"):
        gallery.search(probe)


def test_bad_input_changes_neither_a_gallery_nor_a_file(verifier, other_photos, tmp_path):
    gallery, good = Gallery(verifier), shutil.copy(other_photos / "p101-0" / "0.png", tmp_path)
    with pytest.raises(ValueError, match="photo 2 of 'ann' holds too little"):
        gallery.add("ann", [good, Image.new("RGB", (192, 64), "tan")])
    for action, message in (
        (gallery.search, "nobody"),
        (gallery.remove, "not in the gallery"),
        (gallery.save, "not a gallery"),
    ):
        with pytest.raises(ValueError, match=message):
            action(good)
    assert Image.open(good).size == (192, 64)
    assert len(Gallery.load(gallery.save(tmp_path / "empty"), verifier)) == 0


def test_the_commands_enrol_once_search_and_erase(verifier, other_photos, tmp_path, capsys):
    path, sizes = tmp_path / "lab.safetensors", []
    for arguments in ([other_photos], [other_photos], ["--remove", "p101-1"]):
        main([*map(str, ("enrol", path, *arguments))])
        sizes.append(path.stat().st_size)
    assert sizes[0] == sizes[1] > 1.15 * sizes[2]
    assert b"p101-1" not in path.read_bytes()
    capsys.readouterr()
    probe, shown = other_photos / "p101-3" / "1.png", tmp_path / "crops.png"
    main(["search", str(path), str(probe), "--top", "1", "--json", "--show-crops", str(shown)])
    assert Image.open(shown).width == 288
    assert json.loads(capsys.readouterr().out) == [
        {
            "identity": "p101-3",
            "similarity": pytest.approx(verifier.compare(probe, probe).item(), abs=1e-4),
            "match": True,
        }
    ]


def test_a_gallery_of_the_earlier_default_is_refused_with_the_name_that_opens_it(verifier, other_photos, tmp_path):
    earlier = ForeheadVerifier.from_pretrained("verifier-plain")
    path = Gallery(earlier).enrol(other_photos).save(tmp_path / "lab.safetensors")
    with pytest.raises(ValueError, match="now called verifier-plain"):
        Gallery.load(path, verifier)
    with pytest.raises(ValueError, match="encode the photos again"):
        verifier.match(*[earlier.encode(other_photos / "p101-3" / "1.png")] * 2)
    assert len(Gallery.load(path, earlier)) == 6


def test_blurred_strangers_do_not_match_in_a_search(pipe):
    verifier = ForeheadVerifier.from_pretrained("verifier-plain")  # whose scores blur fools the more
    images = pipe(CreasePromptPipeline(mix="fitted")(12, seed=7)).images
    blurred, gallery = [image.filter(ImageFilter.GaussianBlur(1.3)) for image in images], Gallery(verifier)
    blurred = [image for image in blurred if not judge_photo(np.asarray(image)).fault]
    for number, image in enumerate(blurred[::2]):
        gallery.add(str(number), image)
    found = [candidate for image in blurred[1::2] for candidate in gallery.search(image)]
    assert sum(each.match for each in found) <= 1 < sum(each.similarity >= verifier.config.threshold for each in found)


def test_refused_photos_can_be_passed_over(verifier, other_photos, tmp_path, caplog):
    folder = shutil.copytree(other_photos, tmp_path / "photos")
    Image.new("RGB", (192, 64)).save(folder / "p101-1" / "black.png")
    assert len(Gallery(verifier).enrol(folder, skip_refused=True)) == 6
    assert f"not enrolled: {folder / 'p101-1' / 'black.png'}" in caplog.text
