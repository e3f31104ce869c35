"""Found, none and withheld: the screen, its limits, and what each outcome leads to."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import roc_auc_score

from sonoswitch import api
from sonoswitch.scripts.config.training import Training
from sonoswitch.scripts.formats.masks import PackedMask
from sonoswitch.scripts.prediction.familiarity import Familiarity
from sonoswitch.scripts.prediction.flags import Reviewer
from sonoswitch.scripts.training.presence_limits import Strengths
from sonoswitch.scripts.training.screening import screen_archive, with_few_normals, without_lesion
from tests import dicoms
from tests.helpers import (
    PHANTOM,
    TRUTH,
    lesion,
    offline,
    read_json,
    read_png,
    read_rows,
    save,
    texture,
    training_config,
)
from tests.known_model import known


def with_limits(run, limits):
    path = Path(shutil.copytree(run / "model", "model", dirs_exist_ok=True), "configs/metadata.json")
    metadata = read_json(path)
    metadata["review"] |= {"limits": limits, "familiarity": None}
    path.write_text(json.dumps(metadata))
    return "model"


def archive(seed, normal_share, outlined_normals):
    """Lesions' strengths lie three spreads above normals'."""
    rng = np.random.default_rng(seed)
    return Strengths(
        lesions=rng.normal(3, size=25),
        normals=rng.normal(size=20 + outlined_normals),
        unlabeled=rng.normal(3 * (rng.random(300) > normal_share)),
        patients=10,
        has_outlined_normals=bool(outlined_normals),
    )


@pytest.mark.parametrize("outlined_normals", [0, 10])
def test_the_limits_keep_both_errors_low_on_new_scans(outlined_normals):
    limits = np.array([archive(seed, 0.7, outlined_normals).limits() for seed in range(30)])
    assert stats.norm.cdf(limits[:, 0], 3).mean() < 0.03
    assert stats.norm.sf(limits[:, 1]).mean() < 0.07
    assert stats.norm.sf(limits[:, 1], 3).mean() > 0.8
    assert stats.norm.cdf(limits[:, 0]).mean() > 0.6


def test_an_archive_of_lesions_alone_never_says_none_and_finds_nearly_all():
    limits = np.array([archive(seed, 0, 0).limits() for seed in range(30)])
    assert (limits[:, 0] == -np.inf).all()
    assert stats.norm.sf(limits[:, 1], 3).mean() > 0.95
    assert stats.norm.sf(limits[:, 1]).mean() < 0.25


def test_with_a_few_outlines_all_is_withheld_and_with_no_room_for_a_normal_all_is_found():
    no_normals = replace(archive(0, 0, 0), normals=np.zeros(0))
    assert no_normals.limits() == (-np.inf, -np.inf)
    assert replace(no_normals, lesions=no_normals.lesions[:4]).limits() == (-np.inf, np.inf)


@pytest.mark.parametrize("change", [{"patients": 2}, {"lesions": np.array([3, 3.1, 2.9])}])
def test_few_lesions_are_no_grounds_for_none(change):
    assert replace(archive(0, 0.7, 10), **change).limits()[0] == -np.inf


def test_a_made_normal_has_no_column_of_the_lesion():
    label, columns = lesion((24, 48)), np.broadcast_to(np.arange(48), (1, 24, 48))
    made = without_lesion(columns, label, np.random.default_rng(0))
    assert (made.shape, set(made.flat)) == ((1, 24, 48), {0, 1, 2, *range(21, 48)})
    assert without_lesion(columns, np.ones_like(label), np.random.default_rng(0)) is None


def test_a_hundred_normals_do_not_drown_the_lesions():
    files = [{"label": np.full((1, 2, 2), n < 25), "image": n} for n in range(125)]
    pool = with_few_normals(files)
    assert {file["image"] for file in pool} == set(range(125))
    assert 0.85 <= np.mean([file["label"].any() for file in pool]) < 0.9


def test_self_training_gets_no_normal_scan_and_new_scans_are_told_apart():
    """No step is taken: even a random encoder's tokens show a black square on smooth tissue."""

    def scan(seed, has_lesion):
        mask, (row, column) = (
            np.zeros((84, 112), dtype=bool),
            np.random.default_rng(seed).integers(0, 4, 2) * 14,
        )
        mask[row : row + 28, column : column + 28] = has_lesion
        return (texture(seed, mask.shape) // 4 + 130) * ~mask, mask

    for seed in range(80):
        image, mask = scan(seed, has_lesion=seed < 15 or seed >= 60)
        save(f"scans/{seed}.png", image)
        if seed < 20:
            save(f"scans/{seed}_mask.png", mask)
    config = training_config(
        dataset_dir="scans", holdout=0, image_size=[84, 112], crop=False, **offline("switch")
    )
    training = Training.of(config, config["split"], Path("run"))
    screen_archive(training.trainer, training.dataset)
    darkest = [file["image"][:].min() for file in training.trainer.batches.dataset.unlabeled]
    assert sum(value < 0.1 for value in darkest) >= 18
    assert sum(value > 0.1 for value in darkest) <= 4
    teacher = training.trainer.method.teacher
    images = torch.tensor(np.stack([scan(100 + n, n % 2)[0] for n in range(40)]))[:, None] / 255
    presence = teacher.outputs(images)["presence"]
    assert presence[1::2].min() > presence[::2].max()
    assert (
        presence[::2].median()
        < teacher.screen.limits[0]
        <= teacher.screen.limits[1]
        < presence[1::2].median()
    )


def test_new_patients_and_borders_are_familiar_and_another_organ_is_not():
    rng = np.random.default_rng(0)
    scales, border = rng.uniform(0.5, 2, 32), 12 * np.eye(32)[0]
    features, shifts = scales * rng.normal(size=(200, 32)), border * rng.random((32, 1))
    familiarity = Familiarity.fit(features, [str(n // 10) for n in range(200)], shifts)

    def rate(shift):
        return np.mean(
            [familiarity.is_unfamiliar(own) for own in scales * rng.normal(size=(300, 32)) + shift]
        )

    assert max(rate(0), rate(border / 2)) < 0.04
    assert rate(2.5) > 0.96
    assert Familiarity.fit(features[:19], ["a"] * 19, shifts) is None


def test_each_harmless_change_is_forgiven_in_full():
    rng = np.random.default_rng(0)
    features, groups = rng.normal(size=(200, 32)), [str(n // 10) for n in range(200)]
    border, gain = (12 * np.eye(32)[n] * rng.random((32, 1)) for n in range(2))
    brighter = rng.normal(size=(20, 32)) + gain.max(0) * 0.8
    fitted = (Familiarity.fit(features, groups, *shifts) for shifts in ([border], [border, gain]))
    rates = [np.mean(list(map(familiarity.is_unfamiliar, brighter))) for familiarity in fitted]
    assert rates[0] > 0.9 > 0.1 >= rates[1]


def test_a_model_of_format_2_keeps_its_flags_and_withholds_nothing():
    reviewer = Reviewer.stored({"min_confidence": 0.8, "mean": [0, 1], "spread": [1, 2], "max_distance": 2})
    found = [reviewer.flags(confidence=1, features=np.array(own), at_edge=False) for own in ([1, 4], [1, 5])]
    assert found == [[], ["unfamiliar"]]
    assert reviewer.outcome(presence=0, flags=found[1], is_marked=True) == "found"


@pytest.mark.parametrize(("limits", "outcome"), [([0, 0.5], "found"), ([0, 2], "withheld"), ([2, 2], "none")])
def test_only_found_is_reported_as_a_lesion_and_withheld_not_at_all(infer, trained, limits, outcome):
    dicoms.write("in/a", dicoms.ultrasound(PHANTOM))
    (row,) = infer(model=with_limits(trained, limits))
    assert (row["outcome"], float(row["presence"])) == (outcome, pytest.approx(1, abs=0.01))
    assert read_png(Path("out", row["mask"])).any() == (outcome != "none")
    assert len(list(Path("out").glob("dicom/*"))) == 3 * (outcome != "withheld")


@pytest.mark.parametrize(("drawn", "outcome"), [(TRUTH, "found"), (TRUTH & False, "none")])
def test_a_person_decides_what_was_withheld(infer, trained, drawn, outcome):
    dicoms.write("in/a", dicoms.ultrasound(PHANTOM))
    save(Path("out", infer(model=with_limits(trained, [0, 2]))[0]["mask"]), drawn)
    assert [(row["outcome"], row["decision"]) for row in infer(model="model")] == [(outcome, "corrected")]
    assert len(list(Path("out").glob("dicom/*"))) == 3


def test_a_trained_model_withholds_another_kind_of_image_and_names_its_sources(train, scans):
    folder = Path(shutil.copytree(scans, "scans"))
    dicoms.write(folder / "a", dicoms.ultrasound(PHANTOM, Manufacturer="Acme", BodyPartExamined="BREAST"))
    save(folder / "a_mask.png", TRUTH)
    run = train(dataset_dir=folder, holdout=0, **known())
    outcomes = [api.load_model(run).examine(image).outcome for image in (PHANTOM, np.uint8(255) * ~TRUTH)]
    assert outcomes == ["found", "withheld"]
    assert "Body part: `breast`. Scanners: `Acme`." in (run / "model/docs/README.md").read_text()


@pytest.mark.parametrize(
    ("frames", "expected"),
    [("nn", "none"), ("nw", "withheld"), ("nfw", "found"), ("fu", "found"), ("fuu", "withheld")],
)
def test_a_cine_is_none_only_if_every_frame_is(frames, expected):
    scan, words = api.open_scan(np.stack([PHANTOM] * len(frames))), {"n": "none", "f": "found"}
    results = [
        api.FrameResult(
            scan=scan,
            index=n,
            packed=PackedMask(TRUTH),
            outcome=words.get(own, "withheld"),
            flags=["unfamiliar"] * (own == "u"),
        )
        for n, own in enumerate(frames)
    ]
    assert api.ScanResult(scan=scan, frames=results, classes=(), model_key="").outcome == expected


def test_evaluation_gives_both_errors_the_auroc_and_the_long_axis(trained, new_scans):
    folder = Path(shutil.copytree(new_scans, "scans"))
    for n in range(6):  # Ever darker normals, so that the model's presence on them varies.
        save(folder / f"normal{n}.png", texture(n, TRUTH.shape) // 4 + 50 - 3 * n)
        save(folder / f"normal{n}_mask.png", TRUTH & False)
    output = api.run("evaluation", dataset_dir=folder, model=with_limits(trained, [0.2, 0.9]))
    rows, metrics = read_rows(output / "cases.csv"), read_json(output / "metrics.json")
    has_lesion = [row["truth_px"] != "0" for row in rows]
    presence = np.array([float(row["presence"]) for row in rows])
    assert metrics["presence_auroc"] == pytest.approx(roc_auc_score(has_lesion, presence))
    assert metrics["false_alarms"]["mean"] == pytest.approx(np.mean(presence[:6] > 0.9))
    assert 0 < metrics["false_alarms"]["mean"] < 1
    assert metrics["missed"] == {
        "mean": 0,
        "ci_low": 0,
        "ci_high": pytest.approx(1.96**2 / (5 + 1.96**2), abs=1e-3),
    }
    assert metrics["long_axis_agreement"]["unit"] == "px"
    assert all(words in (output / "report.html").read_text() for words in ("trade-off", "on the long axis"))
