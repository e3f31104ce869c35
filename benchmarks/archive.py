"""Measure how training's private memory and start grow with the archive, and what the cache saves.

    python -m benchmarks.archive WORK_DIR [--frames 1000 100000]

Each archive is that many phantom stills, 50 of them outlined, and takes 125 kB a frame on disk with its
cache. The default recipe takes a few steps on it, twice. Private memory is the peak of the training process's
anonymous pages, read from Linux's /proc; the mapped cache is the kernel's to share and to drop.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from sonoswitch.scripts.dataset.phantoms import Phantoms


def _processor_seconds() -> float:
    return os.times().children_user + os.times().children_system


def _train(archive: Path, name: str) -> dict[str, float]:
    words = [Path(sys.executable).with_name("sonoswitch"), "training", "--dataset_dir", archive / "scans"]
    words += ["--cache_dir", archive / "cache", "--output_dir", archive / name, "--max_iters", "6"]
    started, peak_kb = _processor_seconds(), 0
    with subprocess.Popen([*words, "--tracking_uri", "none"], stdout=sys.stderr) as job:
        while job.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())
            peak_kb = max(peak_kb, int(found[1]) if found else 0)
            time.sleep(0.05)
    if job.returncode:
        raise SystemExit(job.returncode)
    return {
        "processor_seconds": round(_processor_seconds() - started),
        "private_gigabytes": round(peak_kb * 1024e-9, 2),
    }


def main() -> None:
    """Print a line of JSON for each archive."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--frames", type=int, nargs="+", default=[1000, 100_000])
    options = parser.parse_args()
    for frames in options.frames:
        archive = options.work_dir / str(frames)
        if not (archive / "scans").exists():
            Phantoms(count=frames, outlined=50, seed=1).write(archive / "scans")
        starts = {name: _train(archive, name) for name in ("first", "second")}
        print(json.dumps({"frames": frames, **starts}), flush=True)


if __name__ == "__main__":
    main()
