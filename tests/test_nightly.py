"""Inference on a folder that keeps growing."""

import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.prediction.restoring import Restorer
from tests import dicoms
from tests.helpers import PHANTOM, SHORT_FORM, TRUTH, flags, lesion, picture, read_png, read_rows, save


@pytest.fixture
def frames_done(monkeypatch):
    done, restore = [], Restorer.mask
    monkeypatch.setattr(Restorer, "mask", lambda *given: done.append(1) or restore(*given))
    return done


def test_masks_mirror_the_input_on_their_own_grids(infer, trained):
    shapes = {
        "a.png": (24, 40),
        "a.jpg": (301, 77),
        "p2/a.png": (1, 9),
        "p1/IM_1": (50, 50),
        "p2/IM_1": (20, 30),
    }
    for name, shape in shapes.items():
        if "IM" in name:
            dicoms.write(f"in/{name}", dicoms.ultrasound(picture(shape=shape)))
        else:
            save(f"in/{name}", picture(shape=shape))
    Path("in/notes.xml").touch()
    rows = {row["input"]: row for row in infer()}
    assert rows.pop("notes.xml")["status"] == "skipped"
    assert len({row["mask"] for row in rows.values()}) == len(shapes)
    model = api.load_model(trained)
    for name, shape in shapes.items():
        mask = read_png(Path("out", rows[name]["mask"]))
        assert (mask.shape, mask.sum(), rows[name]["area_mm2"]) == (shape, int(rows[name]["area_px"]), "")
        np.testing.assert_array_equal(mask, model.segment(Path("in", name)))


def test_every_container_of_one_picture_gives_the_same_mask(infer):
    exif, screen, affine = Image.Exif(), Image.new("L", (260, 200)), np.diag([0.2, 0.3, 2, 1])
    exif[0x0112] = 6
    screen.paste(Image.fromarray(PHANTOM), (70, 30))
    save("in/framed.png", screen)
    save("in/plain.png", PHANTOM)
    save("in/turned.jpg", np.rot90(PHANTOM), exif=exif, quality=99)
    cine = np.stack([0 * PHANTOM, PHANTOM])
    dicoms.write(
        "in/cine", dicoms.ultrasound(cine, SequenceOfUltrasoundRegions=[dicoms.region(0, 0, 159, 119)])
    )
    nibabel.save(nibabel.Nifti1Image(cine.T, affine), "in/sweep.nii.gz")
    black, frame, framed, plain, _, sweep, turned = infer()
    mask, volume = read_png(Path("out", plain["mask"])), nibabel.load(Path("out", sweep["mask"]))
    assert (mask == TRUTH).mean() > 0.95
    assert (black["area_px"], float(frame["area_mm2"])) == ("0", pytest.approx(0.06 * mask.sum()))
    np.testing.assert_array_equal(read_png(Path("out", frame["mask"])), mask)
    np.testing.assert_array_equal(volume.get_fdata().T, [0 * mask, mask])
    np.testing.assert_allclose(volume.affine, affine)
    assert (read_png(Path("out", turned["mask"])) == mask).mean() > 0.995
    assert (read_png(Path("out", framed["mask"]))[30:150, 70:230] & mask).sum() > 0.8 * mask.sum()


def test_a_later_run_does_only_what_is_new_changed_or_missing(infer, frames_done, other_model):
    def count(**options):
        frames_done.clear()
        return len(infer(**options)), len(frames_done)

    for seed in range(4):
        save(f"in/{seed}.png", picture(seed))
    assert count() == (4, 4)
    first = infer()
    os.utime("in/0.png", (0, 0))
    assert (count(), infer()) == ((4, 0), first)
    save("in/1.png", picture(9))
    save("in/new.png", picture(8))
    Path("out/masks/2.png_mask.png").unlink()
    assert count() == (6, 3)
    Path("in/3.png").rename("archived.png")
    assert count(redo=True) == (6, 4)
    assert count(model=other_model) == (6, 4)


def test_a_bad_file_fails_the_command_once_and_stops_no_other(infer, caplog):
    save("in/good.png", picture())
    Path("in/-bad.png").write_bytes(b"")
    cine = dicoms.write("in/cine", dicoms.ultrasound(np.stack([picture()] * 9)))
    cine.write_bytes(cine.read_bytes()[:-2000])
    with pytest.raises(api.UserError, match=r"(?s)-bad\.png: it is empty") as failure:
        infer()
    assert "cine: " in str(failure.value)
    assert [row["status"] for row in infer()] == ["failed", "failed", "ok"]
    assert "still fail, as results.csv explains:\n  -bad.png\n  cine" in caplog.text
    assert [path.name for path in Path("out/masks").rglob("*.png")] == ["good.png_mask.png"]


def test_odd_files_fail_alone(infer):
    save("in/good.png", picture())
    save(f"in/{'n' * 245}.png", picture(1))
    save("in/lab.tif", Image.new("LAB", (9, 9)))
    nibabel.save(nibabel.Nifti1Image(np.ones((9, 9, 2), dtype=np.complex64), np.eye(4)), "in/iq.nii")
    Path("in/link.png").symlink_to("nowhere")
    with pytest.raises(api.UserError, match="These files failed"):
        infer()
    assert [row["status"] for row in read_rows("out/results.csv")] == ["ok"] + ["failed"] * 4


def test_an_edited_mask_is_kept_until_it_is_deleted(infer, other_model):
    save("in/a.png", picture())
    mask = save(Path("out", infer()[0]["mask"]), np.dstack([255 * lesion()] * 3))
    assert "edited" in infer(redo=True)[0]["message"]
    assert infer(model=other_model)[0]["decision"] == "corrected"
    assert [row["area_px"] for row in read_rows("out/lesions.csv")] == [str(lesion().sum())]
    np.testing.assert_array_equal(read_png(mask)[..., 0], 255 * lesion())
    mask.unlink()
    assert [(row["status"], row["decision"]) for row in infer()] == [("ok", "pending")]


def test_a_file_that_is_still_growing_waits_for_the_next_run(infer):
    path, copied = save("in/a.png", picture()), threading.Event()
    content = path.read_bytes()

    def copy_slowly():
        while not copied.wait(0.01):
            path.write_bytes(content[:100])

    copier = threading.Thread(target=copy_slowly)
    copier.start()
    try:
        (row,) = infer(settle_seconds=1)
    finally:
        copied.set()
        copier.join()
    assert (row["status"], "still being written" in row["message"]) == ("skipped", True)
    path.write_bytes(content)
    assert infer()[0]["status"] == "ok"


def test_a_second_job_stops_and_a_killed_one_leaves_whole_masks_and_no_lock(infer, trained, frames_done):
    Phantoms(count=40, outlined=0, seed=4).write(Path("in"))
    with subprocess.Popen(
        [*SHORT_FORM, "inference", *flags(dataset_dir="in", model=trained, output_dir="out")]
    ) as job:
        while job.poll() is None and len(list(Path("out").glob("masks/*_mask.png"))) < 3:
            time.sleep(0.005)
        job.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(api.UserError, match="Another job"):
                infer()
        finally:
            job.kill()
    assert {read_png(path).shape for path in Path("out").glob("masks/*_mask.png")} == {(120, 160)}
    assert [row["status"] for row in infer()] == ["ok"] * 40
    assert 0 < len(frames_done) < 40
    assert len(list(Path("out/masks").iterdir())) == 40


def test_an_output_folder_inside_the_input_is_not_input(infer):
    save("a.png", picture())
    infer(dataset_dir=".")
    save("out/screenshot.png", picture())
    assert [row["input"] for row in infer(dataset_dir=".")] == ["a.png"]


def test_folders_of_one_name_do_not_share_results(infer, trained):
    save("A/images/a.png", picture())
    shutil.copytree("A", "B")
    outputs = [
        api.run("inference", dataset_dir=f"{site}/images", model=trained, settle_seconds=0) for site in "ABA"
    ]
    assert [output.name for output in outputs] == [
        "images-inference",
        "images-inference-2",
        "images-inference",
    ]
    with pytest.raises(api.UserError, match=r"holds the results of inference on .*A/images"):
        infer(dataset_dir="B/images", output_dir=outputs[0])


def test_a_folder_of_scans_cannot_become_an_output_folder(infer):
    save("in/ward/day/a.png", picture())
    with pytest.raises(api.UserError, match="holds files of yours"):
        infer(output_dir="in/ward")


def test_many_threads_give_the_masks_of_one_and_of_the_unfolded_network(infer, trained):
    Phantoms(count=19, outlined=0, seed=4).write(Path("in"))
    torch.set_num_threads(3)
    try:
        rows = infer(batch_size=2)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    model = api.load_model(trained)
    for row, alone in zip(rows, infer(output_dir="alone"), strict=True):
        item = model.preprocessing({"image": Path("in", row["input"])})
        with torch.no_grad():
            item["pred"] = model.network.eval()(item["image"][None])[0]
        assert (
            read_png(Path("out", row["mask"])) == model.postprocessing(item)["pred"][0].numpy()
        ).mean() > 0.9999
        assert (row["input"], row["review"]) == (alone["input"], alone["review"])


def test_bfloat16_moves_only_a_few_pixels(infer):
    save("in/a.png", PHANTOM)
    rows = [infer(amp=amp, output_dir=str(amp))[0] for amp in (False, True)]
    assert rows[0]["confidence"] != rows[1]["confidence"]
    assert (
        read_png(Path("False", rows[0]["mask"])) == read_png(Path("True", rows[1]["mask"]))
    ).mean() > 0.995


def test_an_inbox_may_be_empty_once_it_has_had_results(infer):
    Path("in").mkdir()
    with pytest.raises(api.UserError, match="holds no DICOM"):
        infer()
    path = save("in/a.png", picture())
    infer()
    path.unlink()
    assert [row["message"] for row in infer()] == ["its input is no longer in the folder."]


def test_an_edited_frame_of_a_cine_is_measured(infer):
    dicoms.write("in/cine", dicoms.ultrasound(np.stack([picture()] * 3)))
    save(Path("out", infer()[2]["mask"]), 255 * lesion())
    rows = infer()
    assert [row["status"] for row in rows] == ["ok", "ok", "skipped"]
    assert rows[2]["area_px"] == str(lesion().sum())
