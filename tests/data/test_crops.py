import shutil
import struct

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from fc_diffusers import CreasePromptPipeline, crop_faces, crop_forehead, evaluate_verifier, load_foreheads
from fc_diffusers.cli.main import main
from fc_diffusers.data import crops
from fc_diffusers.imaging.videos import read_frames


def write_video(path, frames, rate=2):
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter_fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    video = cv2.VideoWriter(str(path), codec, rate, frames[0].size)
    for frame in frames:
        video.write(np.asarray(frame)[..., ::-1])
    video.release()
    return path


@pytest.fixture(scope="module")
def takes(photos, with_forehead):
    """Faces whose foreheads differ."""
    return [with_forehead(Image.open(path)) for path in sorted(photos.glob("*/0.png"))[:6]]


@pytest.fixture
def faces(takes, tmp_path):
    for name in ("anna/1.jpg", "anna/1.heic", "ben/day 2/a.JPG"):
        (path := tmp_path / "faces" / name).parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif.update({0x0112: 6, 0x010F: "A phone's maker"})
        photo = takes[len(name) % 6]
        photo.save(path) if name.endswith("heic") else photo.rotate(90, expand=True).save(path, exif=exif, quality=95)
    rows = "file_name;age;note\nanna/1.jpg;007;=1+1\nben\\day 2\\a.JPG;31;\n"
    (tmp_path / "faces" / "metadata.csv").write_text(rows, encoding="utf-8-sig")
    return tmp_path / "faces"


def test_crops_mirror_the_folder_keep_its_columns_and_no_exif(faces, tmp_path):
    out = crop_faces(faces, tmp_path / "out").folder
    rows = load_foreheads(out)
    assert rows["file_name"][:] == ["anna/1.heic.png", "anna/1.jpg.png", "ben/day 2/a.png"]
    assert rows["identity"][:] == ["anna", "anna", "ben"]
    assert (rows["age"][:], rows[1]["note"]) == (["", "007", "31"], "=1+1")
    assert rows[2]["original_file_name"] == "ben/day 2/a.JPG"
    np.testing.assert_array_equal(rows[2]["image"], crop_forehead(faces / "ben/day 2/a.JPG"))
    assert not any(Image.open(path).info for path in out.rglob("*.png"))
    assert (out / "preview.png").is_file()


def test_each_split_keeps_its_own_table(faces, tmp_path):
    (tmp_path / "study").mkdir()
    faces.rename(tmp_path / "study" / "train")
    assert load_foreheads(crop_faces(tmp_path / "study", tmp_path / "out").folder / "train")[2]["age"] == "31"


def test_each_bad_file_gets_one_line_and_the_rest_is_cropped(faces, takes, tmp_path, capfd, caplog):
    (faces / "ben" / "broken.mp4").write_bytes(write_video(tmp_path / "whole.mp4", takes).read_bytes()[:9000])
    whole = write_video(tmp_path / "whole.avi", takes).read_bytes()
    (faces / "ben" / "cut.avi").write_bytes(whole[: len(whole) // 2])
    (faces / "ben" / "empty.jpg").touch()
    (faces / "ben" / "raw.dng").touch()
    write_video(faces / "ben" / "wall.mov", [Image.new("RGB", (480, 640), "tan")] * 2)
    Image.new("RGB", (480, 640), "tan").save(faces / "ben" / "wall.png")
    main(["crop", str(faces), str(tmp_path / "out")])
    problems = pd.read_csv(tmp_path / "out" / "problems.csv", index_col="file_name")
    reasons = {"broken.mp4": "damaged", "cut.avi": "breaks off", "empty.jpg": "not an image", "raw.dng": "raw file"}
    reasons |= {"wall.mov": "no face", "wall.png": "no face"}
    assert [*problems.index] == [f"ben/{name}" for name in reasons]
    printed = capfd.readouterr()
    for name, reason in reasons.items():
        assert reason in problems.reason[f"ben/{name}"]
        assert sum(name in message for message in caplog.messages) == 1
    assert all(line.startswith(("Cropping", "notice")) for line in printed.err.splitlines() if line.strip())
    assert len(load_foreheads(tmp_path / "out")) == 3 + problems.crops["ben/cut.avi"] > 3


def test_a_stopped_run_resumes_and_a_later_one_takes_only_what_changed(faces, takes, tmp_path, monkeypatch, snapshot):
    whole, out, note = crop_faces(faces, tmp_path / "whole").folder, tmp_path / "out", crops.note

    def stop(out, outcome):
        note(out, outcome)
        with (out / ".journal.jsonl").open("a") as journal:
            journal.write('\n{"source": "ann')
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(crops, "note", stop)
        crop_faces(faces, out)
    with pytest.raises(ValueError, match="only partly cropped"):
        load_foreheads(out)
    first = (out / "anna" / "1.heic.png").stat().st_mtime_ns
    crop_faces(faces, out)
    assert snapshot(out) | {".journal.jsonl": b""} == snapshot(whole) | {".journal.jsonl": b""}
    takes[5].save(faces / "anna" / "1.jpg")
    takes[4].save(faces / "anna" / "2.jpg")
    Image.new("RGB", (480, 640)).save(faces / "ben" / "day 2" / "a.JPG")
    assert crop_faces(faces, out).crops == load_foreheads(out)["file_name"][:]
    assert (out / "anna" / "1.heic.png").stat().st_mtime_ns == first
    np.testing.assert_array_equal(Image.open(out / "anna" / "1.jpg.png"), crop_forehead(faces / "anna" / "1.jpg"))
    assert len(load_foreheads(out)) == 3


def test_what_would_lose_something_is_refused(faces, tmp_path, snapshot):
    out = crop_faces(faces, tmp_path / "out").folder
    with (out / "metadata.csv").open("a") as table:
        table.write("mine\n")
    before = snapshot(tmp_path)
    for target, message in ((out, "was edited"), (faces / "crops", "is inside"), (tmp_path, "holds something else")):
        with pytest.raises((ValueError, FileExistsError), match=message):
            crop_faces(faces, target)
    with (
        pytest.raises(SystemExit, match=r"error: the face model .* does not exist"),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("FC_FACE_MODELS", "")
        main(["crop", str(faces), str(tmp_path / "new"), "--face-models", str(tmp_path)])
    assert snapshot(tmp_path) == before
    shutil.rmtree(faces / "ben")
    with pytest.raises(ValueError, match=r"a\.png was cropped from .* which is gone"):
        crop_faces(faces, out)


def test_a_photo_may_be_saved_again_under_another_suffix(takes, tmp_path):
    (faces := tmp_path / "faces").mkdir()
    takes[0].save(faces / "a.tiff")
    (crop_faces(faces, tmp_path / "out").folder / "a.png").unlink()
    (faces / "a.tiff").unlink()
    takes[0].save(faces / "a.jpg")
    assert [crop_faces(faces, tmp_path / "out").crops for _ in range(2)] == [["a.png"]] * 2


def test_a_clip_gives_its_sharp_creased_and_distinct_frames(pipe, with_forehead, tmp_path):
    images = pipe(CreasePromptPipeline()(1, 3, seed=2), brow_raise=[0, 0.9, 1], capture={"focus": 0, "pose": 2}).images
    relaxed, *raised = map(with_forehead, images)
    blurred = [each.filter(ImageFilter.GaussianBlur(3)) for each in raised]
    write_video(tmp_path / "faces" / "anna.avi", [blurred[0], raised[0], raised[0], relaxed, blurred[1], raised[1]])
    rows = load_foreheads(crop_faces(tmp_path / "faces", tmp_path / "out").folder)
    assert rows["file_name"][:] == ["anna.avi.frame-000001.png", "anna.avi.frame-000005.png"]
    assert (rows["identity"][:], rows["clip"][:]) == (["anna"] * 2, ["anna.avi"] * 2)


def test_a_video_is_read_upright(face, tmp_path):
    path = write_video(tmp_path / "phone.mp4", [face.rotate(90, expand=True)])
    content, one = bytearray(path.read_bytes()), 1 << 16
    matrix = content.index(b"tkhd") + 44  # a phone held upright says there to turn its frames clockwise
    content[matrix : matrix + 20] = struct.pack(">5i", 0, one, 0, -one, 0)
    path.write_bytes(content)
    (frame,) = read_frames(path)
    assert np.abs(frame.pixels - np.asarray(face, float)).mean() < 5


def test_frames_of_one_clip_are_no_genuine_pairs_wherever_they_are_moved(photos, tmp_path):
    def name(frames):
        for person in ("p100-0", "p100-1", "p100-2"):
            shutil.rmtree(tmp_path / person, ignore_errors=True)
            (tmp_path / person).mkdir()
            for sample, clip in enumerate(frames):
                shutil.copy(photos / person / f"{sample}.png", tmp_path / person / f"{clip}.frame-00000{sample}.png")
        return tmp_path

    results = evaluate_verifier("verifier-small", name(["a.mov", "a.mov", "b.mov"]))
    assert (results["genuine_pairs"], results["impostor_pairs"]) == (3 * 2, 3 * 9)
    with pytest.raises(ValueError, match="frames of one clip do not count"):
        evaluate_verifier("verifier-small", name(["a.mov"] * 3))
