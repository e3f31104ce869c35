"""A seeded hospital adds, replaces, moves, archives and edits scans, changes its model and kills the job."""

import os
import random
import shutil
import signal
import sys
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest

from sonoswitch import api
from tests import dicoms
from tests.helpers import read_png, read_rows, save
from tests.test_dicom_results import planes

NAMES = ["IM_1", "IM_2", "day/IM_1", "a.png", "day/a.png"]
SHAPE = (32, 48)


class Scan:
    """Each has its own lesion, patient and scale. What a person drew on it is in `edits`."""

    def __init__(self, number, name, rng):
        self.pixels = np.full((1 if "png" in name else rng.choice([1, 1, 2]), *SHAPE), 150, dtype=np.uint8)
        for index, frame in enumerate(self.pixels):
            frame[4 + index : 12 + number % 17, 5 : 15 + number // 17] = 10
        self.file, self.edits, self.is_listed, self.source = (
            Path(f"made/{number}{Path(name).suffix}"),
            {},
            False,
            None,
        )
        if "png" in name:
            save(self.file, self.pixels[0])
        else:
            self.mm2 = 3 * (x_cm := 0.01 * (1 + number))
            regions = [dicoms.region(0, 0, 47, 31, x_cm=x_cm)]
            self.source = dicoms.ultrasound(
                self.pixels.squeeze(), PatientID=f"P{number}", SequenceOfUltrasoundRegions=regions
            )
            dicoms.write(self.file, self.source)
        self.id = api.open_scan(self.file).id


class Hospital:
    def __init__(self, seed, models):
        self.rng, self.models, self.model = random.Random(seed), models, next(iter(models))
        self.scans, self.inbox, self.seen_masks = [], {}, []

    def arrive(self):
        name = self.rng.choice(NAMES)
        self.scans.append(Scan(len(self.scans), name, self.rng))
        self.put(name, self.scans[-1])

    def copy_or_restore(self):
        scan = self.rng.choice(self.scans)
        self.put(self.name_for(scan), scan)

    def move(self):
        if self.inbox:
            old = self.rng.choice(sorted(self.inbox))
            scan, new = self.inbox[old], self.name_for(self.inbox[old])
            other = self.inbox.get(new) if self.rng.random() < 0.5 else None
            self.archive(old)
            if other:  # The two trade names.
                self.put(old, other)
            self.put(new, scan)

    def archive(self, name=None):
        if self.inbox:
            del self.inbox[name := name or self.rng.choice(sorted(self.inbox))]
            Path("in", name).unlink()

    def edit(self):
        """After a kill the table is old, so the person edits only a mask that is still the one they saw."""
        same = [item for item in self.seen_masks if item[0].exists() and item[0].read_bytes() == item[1]]
        if same:
            path, _, scan, frame = self.rng.choice(same)
            scan.edits[frame] = drawn = np.zeros(SHAPE, dtype=np.uint8)
            drawn[20:28, : self.rng.randrange(40)] = 1
            save(path, 255 * drawn)

    def change_model(self):
        self.model = self.rng.choice(sorted(self.models))

    def kill(self):
        """A real SIGKILL, just before the job's n-th change to a file or look at the results."""
        left = [self.rng.randrange(1, 25)]

        def count_down(event, given):
            if event in ("os.rename", "os.remove") or (event == "open" and "out/masks" in str(given[0])):
                left[0] -= 1
                if not left[0]:
                    os.kill(os.getpid(), signal.SIGKILL)

        if not (job := os.fork()):
            try:
                sys.addaudithook(count_down)
                self.infer()
            finally:
                os._exit(0)
        os.waitpid(job, 0)

    def name_for(self, scan):
        return self.rng.choice([name for name in NAMES if Path(name).suffix == scan.file.suffix])

    def put(self, name, scan):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(scan.file, "arriving")
        Path("arriving").replace(Path("in", name))
        self.inbox[name] = scan

    def infer(self):
        return api.run("inference", dataset_dir="in", output_dir="out", model=self.model, settle_seconds=0)

    def run_and_check(self):
        rows, files, self.seen_masks = read_rows(self.infer() / "results.csv"), set(), []
        assert {(name, scan.id) for name, scan in self.inbox.items()} <= {
            (r["input"], r["scan_id"]) for r in rows
        }
        for scan in self.scans:
            own = [row for row in rows if row["scan_id"] == scan.id and row["mask"]]
            scan.is_listed |= scan in self.inbox.values() or bool(own)
            assert [int(row["frame"]) for row in own] == list(range(len(scan.pixels) * scan.is_listed))
            if own:
                files |= self.check_result(scan, own)
        assert {path for kind in ("masks", "dicom") for path in Path("out", kind).rglob("*.*")} == files
        lesion_px = sum(int(row["area_px"]) for row in read_rows("out/lesions.csv"))
        assert lesion_px == sum(int(row["area_px"] or 0) for row in rows)

    def check_result(self, scan, rows):
        masks, paths = [], [Path("out", row["mask"]) for row in rows]
        place = rows[0]["mask"].removeprefix("masks/").removesuffix("_mask.png").removesuffix("/frame00000")
        if scan in self.inbox.values():
            assert (self.inbox[place], rows[0]["input"]) == (scan, place)
            assert scan.edits or {row["model"] for row in rows} == {self.model}
        for frame, (row, path) in enumerate(zip(rows, paths, strict=True)):
            drawn = scan.edits.get(frame)
            masks.append(
                self.models[row["model"]].examine(scan.file).masks[frame] if drawn is None else drawn
            )
            np.testing.assert_array_equal(read_png(path) > 0, masks[-1])
            assert (int(row["area_px"]), row["decision"]) == (
                masks[-1].sum(),
                "corrected" if scan.edits else "pending",
            )
            self.seen_masks.append((path, path.read_bytes(), scan, frame))
        if scan.source is None:
            return set(paths)
        seg, report = (Path(f"out/dicom/{place}_{kind}.dcm") for kind in ("seg", "sr"))
        np.testing.assert_array_equal(planes(seg, scan.source, len(masks)), masks)
        document = highdicom.sr.srread(report)
        areas = [g.get_measurements()[0].value for g in document.content.get_planar_roi_measurement_groups()]
        frame_areas = [float(row["area_mm2"]) for row in rows]
        assert frame_areas == pytest.approx(scan.mm2 * np.sum(masks, (1, 2)))
        assert all(any(area == pytest.approx(own) for own in frame_areas) for area in areas)
        findings = [row for row in read_rows("out/findings.csv") if row["scan_id"] == scan.id]
        assert areas == pytest.approx([float(row["area_mm2"]) for row in findings])
        assert bool(areas) == np.any(masks)
        assert document.PatientID == rows[0]["patient_id"] == scan.source.PatientID
        overlay = Path(f"out/dicom/{place}_overlay.dcm")
        if scan not in self.inbox.values() and not overlay.exists():
            return {*paths, seg, report}
        assert (
            pydicom.dcmread(overlay).SourceImageSequence[0].ReferencedSOPInstanceUID
            == scan.source.SOPInstanceUID
        )
        return {*paths, seg, report, overlay}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
def test_every_result_belongs_to_its_own_scan_and_no_edit_is_lost(seed, trained, other_model):
    hospital = Hospital(seed, {str(run): api.load_model(run) for run in (trained, other_model)})
    actions = ["arrive", "copy_or_restore", "move", "archive", "edit", "edit", "change_model", "kill", "kill"]
    hospital.arrive()
    hospital.run_and_check()
    for _ in range(8):
        for action in hospital.rng.choices(actions, k=6):
            getattr(hospital, action)()
        hospital.run_and_check()
