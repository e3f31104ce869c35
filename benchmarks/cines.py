"""Measure cines against the same model frame by frame, and print the figures as JSON.

    python -m benchmarks.cines real CINE --model M    # CINE's outlines are labels/CINE/frameN.png
    python -m benchmarks.cines carry CINE             # the studio's outlines, carried through it
    python -m benchmarks.cines steady LIST --model M  # made clips of an unchanged lesion
    python -m benchmarks.cines sweeps LIST --model M  # made sweeps over no lesion, one or two
    python -m benchmarks.cines speed LIST --model M   # 800 x 600, from file to file; or a CINE
    python -m benchmarks.cines length LIST --model M  # time and memory at 300 and 3,000 frames

LIST names pictures that have a `_mask.png` beside them. If none is normal, normal scans come from the
pictures that no list names: the even ones for `val.txt`, and else the odd ones.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.clips import Still, held, speckled
from sonoswitch import api
from sonoswitch.scripts.prediction.carrying import carried
from tests import dicoms

_SIZE = (800, 600)
_SWEEPS = {"NAN": 1, "NANAN": 1, "NANBN": 2}
"""Normal tissue, and the lesions A and B, in the order in which a sweep passes them."""


def real(options: argparse.Namespace) -> dict[str, Any]:
    """Jitter is how far an area lies from the mean of its two neighbours', as a share of its mean."""
    truth, figures = np.stack([mask for _, mask in _outlined_cine(options.source)]), {}
    for name, result in _both_ways(api.load_model(options.model), options.source).items():
        areas, true = (
            np.array([(masks == n).sum((1, 2)) for n in range(1, truth.max() + 1)])
            for masks in (result.masks, truth)
        )
        figures[name] = {
            "jitter_percent": 100 * np.mean(abs(np.diff(areas, 2)).mean(1) / 2 / areas.mean(1)),
            "dice": _dice(zip(result.masks, truth, strict=True)),
            "largest_area_error_percent": list(100 * (areas.max(1) / true.max(1) - 1)),
            "smallest_area_error_percent": list(100 * (areas.min(1) / true.min(1) - 1)),
            "findings": len(result.findings),
        }
    return figures


def carry(options: argparse.Namespace) -> dict[str, Any]:
    """The Dice on the other frames, of outlines that are carried, and of the nearest one left in place."""
    scan, truth = api.open_scan(options.source), [mask for _, mask in _outlined_cine(options.source)]
    figures = {}
    for drawn in ([0], [scan.count // 2], [0, scan.count - 1]):
        drafts = carried(scan, {index: truth[index] for index in drawn})
        nearest = {index: drawn[np.argmin(np.abs(np.subtract(drawn, index)))] for index in drafts}
        figures[f"from {drawn}"] = {
            "frames": len(drafts),
            "carried": _dice((draft.unpack(), truth[index]) for index, draft in drafts.items()),
            "left_in_place": _dice((truth[own], truth[index]) for index, own in nearest.items()),
        }
    return figures


def steady(options: argparse.Namespace) -> dict[str, Any]:
    """The spread is the standard deviation of the largest region's long axis, as a share of its mean."""
    model, spreads, dices = api.load_model(options.model), [], []
    for number, still in enumerate(_stills(options.source)[0][: options.clips]):
        frames, truth = zip(*held([still], np.random.default_rng(number), hold=options.frames), strict=True)
        results = _both_ways(model, np.stack(frames)).values()
        axes = [[f.lesions[0].measures["long_axis_px"] for f in own.frames if f.lesions] for own in results]
        dices.append([_dice(zip(own.masks, truth, strict=True)) for own in results])
        if min(map(len, axes)) > 1:
            spreads.append([100 * np.std(own) / np.mean(own) for own in axes])
    return {
        "clips": len(dices),
        "clips_with_a_mask": len(spreads),
        "order": ["steadied", "frame_by_frame"],
        "mean_spread_percent": list(np.mean(spreads, 0)),
        "median_spread_percent": list(np.median(spreads, 0)),
        "dice": list(np.mean(dices, 0)),
    }


def sweeps(options: argparse.Namespace) -> dict[str, Any]:
    """`stills_exact` is the share of sweeps whose every scene the model gets right as a still."""
    model, (lesions, normals) = api.load_model(options.model), _stills(options.source)
    tally: Counter[str] = Counter()
    for number, (plan, count) in enumerate(islice(cycle(_SWEEPS.items()), options.clips)):
        rng, pair = np.random.default_rng(number), (lesions[n % len(lesions)] for n in (number, -1 - number))
        scenes = dict(zip("NAB", [normals[number % len(normals)], *pair], strict=True))
        frames = np.stack([frame for frame, _ in held([scenes[n] for n in plan], rng, hold=12, fade=6)])
        result, size = model.examine(frames), frames.shape[:0:-1]
        stills = {n: model.examine(speckled(cv2.resize(scenes[n][0], size), rng)) for n in sorted(set(plan))}
        are_right = all(len(own.findings) == (name != "N") for name, own in stills.items())
        surplus = np.sign(len(result.findings) - count)
        verdict = ("exact", "too_many", "too_few")[surplus] if result.findings else result.outcome
        tally.update([verdict, *["stills_exact", f"stills_exact_and_{verdict}"] * are_right])
    for number, normal in enumerate(islice(cycle(normals), options.clips)):
        rng = np.random.default_rng(number)
        frames = np.stack([frame for frame, _ in held([normal], rng, hold=options.frames)])
        tally[f"normal_clips_{model.examine(frames).outcome}"] += 1
        for frame in frames[:: -(-len(frames) // 4)]:
            tally[f"normal_stills_{model.examine(frame).outcome}"] += 1 / 4
    return {"clips": options.clips} | {name: tally[name] / options.clips for name in sorted(tally)}


def speed(options: argparse.Namespace) -> dict[str, Any]:
    """Both ways run in this process, after a warm-up, with masks, tables, DICOM objects and report.

    Steadying empties frames whose lesion is never `found`. `dice_where_kept` leaves those out, both ways.
    """
    figures: dict[str, Any] = {}
    masks = {}
    with TemporaryDirectory() as folder:
        truth = _write_cine(Path(folder, "in"), options.source, 300)
        _write_cine(Path(folder, "warm"), options.source, 10)
        usual = {"model": options.model, "settle_seconds": 0, "device": "cpu"}
        api.run("inference", dataset_dir=f"{folder}/warm", output_dir=f"{folder}/warmed", **usual)
        for name in ("steadied", "frame_by_frame"):
            started, used = time.perf_counter(), time.process_time()
            own = {"output_dir": f"{folder}/{name}", "frame_by_frame": name == "frame_by_frame"}
            output = api.run("inference", dataset_dir=f"{folder}/in", **own, **usual)
            figures[name] = {
                "seconds": time.perf_counter() - started,
                "cpu_seconds": time.process_time() - used,
            }
            masks[name] = [np.asarray(Image.open(path)) for path in sorted(output.glob("masks/*/*.png"))]
    is_kept = [mask.any() for mask in masks["steadied"]]
    for name, found in masks.items():
        pairs = list(zip(found, truth, strict=True))
        figures[name] |= {"dice": _dice(pairs), "dice_where_kept": _dice(compress(pairs, is_kept))}
    speedup = figures["frame_by_frame"]["seconds"] / figures["steadied"]["seconds"]
    return figures | {"speedup": speedup, "load": os.getloadavg()[0]}


def length(options: argparse.Namespace) -> dict[str, Any]:
    """Each length has a process of its own. The shortest shows what starting one costs."""
    figures = {}
    for count in (2, 300, 3000):
        with TemporaryDirectory() as folder:
            # A child's peak memory starts at its parent's, so another process writes the file.
            if not (writer := os.fork()):
                _write_cine(Path(folder, "in"), options.source, count)
                os._exit(0)
            os.waitpid(writer, 0)
            words = [
                "--dataset_dir",
                f"{folder}/in",
                "--output_dir",
                f"{folder}/out",
                "--model",
                options.model,
            ]
            command, started = (
                [Path(sys.executable).with_name("sonoswitch"), "inference", *words],
                time.time(),
            )
            _, status, used = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
        if status:
            sys.exit(f"inference failed on {count} frames")
        seconds = {"seconds": time.time() - started, "cpu_seconds": used.ru_utime + used.ru_stime}
        figures[str(count)] = seconds | {"peak_mb": used.ru_maxrss / 1024}
    return figures | {"load": os.getloadavg()[0]}


def _both_ways(model: api.Predictor, source: Any) -> dict[str, api.ScanResult]:
    return {
        "steadied": model.examine(source),
        "frame_by_frame": replace(model, frame_by_frame=True).examine(source),
    }


def _dice(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """The mean over frames, and over the classes that each has."""
    scores = [
        200 * np.sum((mask == n) & (truth == n)) / (np.sum(mask == n) + np.sum(truth == n))
        for mask, truth in pairs
        for n in np.unique(truth[truth > 0])
    ]
    return float(np.mean(scores))


def _grey(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L"))


def _stills(listed: Path) -> tuple[list[Still], list[Still]]:
    """Return the pictures with exactly one lesion, and the normal ones."""

    def read(paths: Iterable[Path]) -> list[Still]:
        masks = {path: list(path.parent.glob(f"{path.stem}_mask*.png")) for path in paths}
        return [(_grey(path), np.uint8(_grey(own[0]) > 0)) for path, own in masks.items() if len(own) == 1]

    root = listed.parent
    stills = read(root / name for name in listed.read_text().splitlines())
    if not (normals := [own for own in stills if not own[1].any()]):
        named = {root / name for path in root.glob("*.txt") for name in path.read_text().splitlines()}
        others = [own for own in read(sorted(set(root.rglob("*.png")) - named)) if not own[1].any()]
        normals = others[listed.stem != "val" :: 2]
    return [own for own in stills if ndimage.label(own[1], np.ones((3, 3)))[1] == 1], normals


def _outlined_cine(path: Path) -> Iterator[Still]:
    for index, frame in enumerate(api.open_scan(path).frames()):
        outline = Image.open(path.parent / "labels" / path.name / f"frame{index}.png")
        yield (255 * frame).round().astype(np.uint8), np.asarray(outline)


def _write_cine(folder: Path, source: Path, count: int) -> list[np.ndarray]:
    """Write a real cine, played forth and back, or a new lesion every 60 frames. Return the outlines."""
    rng = np.random.default_rng(0)
    if source.suffix == ".txt":
        clip = held(list(islice(cycle(_stills(source)[0]), -(-count // 60))), rng, hold=60, size=_SIZE)
    else:
        beat = [
            (cv2.resize(frame, _SIZE), cv2.resize(mask, _SIZE, interpolation=cv2.INTER_NEAREST_EXACT))
            for frame, mask in _outlined_cine(source)
        ]
        clip = cycle(beat + beat[-2:0:-1])
    frames, truth = zip(*islice(clip, count), strict=True)
    dicoms.write(folder / "cine.dcm", dicoms.ultrasound(np.stack(frames), FrameTime=33))
    return list(truth)


def main() -> None:
    """Run one trial."""
    trials = {trial.__name__: trial for trial in (real, carry, steady, sweeps, speed, length)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("source", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--clips", type=int, default=30)
    parser.add_argument("--frames", type=int, default=32, help="in a clip of one scene")
    options = parser.parse_args()
    print(json.dumps(trials[options.trial](options)))


if __name__ == "__main__":
    main()
