"""Try an exported bundle in MONAI Label and in MONAI Deploy, each in an environment of its own.

    python -m benchmarks.hosts MODEL PICTURE... [--python python3.12] [--work hosts]

Each picture is given in several formats, and each answer is held against `examine` on the same file.
The exit status is 1 if an outcome, a grid or more than a thousandth of a mask differs.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email import message_from_bytes
from pathlib import Path

import numpy as np
import requests
import SimpleITK
from PIL import Image

from sonoswitch import api
from tests import dicoms

Answer = tuple[str, np.ndarray | None]
"""An outcome and its mask."""

_REQUIREMENTS = {
    "label": ["monailabel==0.8.5", "pydicom<3", "setuptools<81"],
    "deploy": ["monai-deploy-app-sdk==4.0.0", "monai", "nibabel", "pydicom", "highdicom", "scikit-image"],
}
_MIN_AGREEMENT = 0.999
_PLACE = {
    "PixelSpacing": [0.2, 0.15],
    "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    "ImagePositionPatient": [0, 0, 0],
}


def _environment(options: argparse.Namespace, host: str) -> Path:
    """Return the `bin/` of a host's environment, building it the first time."""
    folder = options.work / host
    if not folder.exists():
        subprocess.run([options.python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *_REQUIREMENTS[host]], check=True)
    return folder / "bin"


def _write_formats(picture: Path, folder: Path) -> None:
    grey, stem = np.asarray(Image.open(picture).convert("L")), folder / picture.stem.replace(" ", "")
    colour = np.stack([grey] * 3, -1)
    dicoms.write(f"{stem}-plain/scan.dcm", dicoms.ultrasound(grey))
    dicoms.write(f"{stem}-spaced/scan.dcm", dicoms.ultrasound(grey, **_PLACE))
    dicoms.write(f"{stem}-colour/scan.dcm", dicoms.ultrasound(colour, "RGB"))
    Image.fromarray(grey).save(f"{stem}.png")
    Image.fromarray(colour).save(f"{stem}.jpg", quality=95)
    volume = SimpleITK.GetImageFromArray(grey[None])
    volume.SetSpacing((0.15, 0.2, 1))
    SimpleITK.WriteImage(volume, f"{stem}.nii.gz")
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(volume, "RAS"), f"{stem}-ras.nii.gz")


@contextmanager
def _label_server(programs: Path, bundle: Path, work: Path) -> Iterator[str]:
    app, studies = work / "apps/monaibundle", work / "studies"
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    shutil.rmtree(app, ignore_errors=True)
    copying = ["monailabel", "apps", "--download", "--name", app.name, "--output", app.parent]
    subprocess.run(copying, env=environment, check=True)
    shutil.copytree(bundle, app / "model/sonoswitch")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = map(str, free.getsockname())
    command = [
        "monailabel",
        "start_server",
        "--app",
        app,
        "--studies",
        studies,
        "--host",
        host,
        "--port",
        port,
    ]
    for setting in ("models sonoswitch", "zoo_source local", "sam2 false", "skip_trainers true"):
        command += ["--conf", *setting.split()]
    with (work / "label.log").open("w") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                requests.get(f"http://{host}:{port}/info/").raise_for_status()
                break
            time.sleep(1)
        yield f"http://{host}:{port}/infer/sonoswitch"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def _ask_label(address: str, scan: Path, work: Path) -> Answer:
    response = requests.post(address, files={"file": (scan.name, scan.read_bytes())})
    response.raise_for_status()
    header = f"Content-Type: {response.headers['Content-Type']}\n\n".encode()
    result, image = message_from_bytes(header + response.content).get_payload()
    (path := work / f"mask{''.join(Path(image.get_filename()).suffixes)}").write_bytes(
        image.get_payload(decode=True)
    )
    mask = SimpleITK.ReadImage(path)
    if scan.name.endswith(".nii.gz"):
        mask + SimpleITK.ReadImage(scan)  # ITK refuses to add images whose grids differ.
        mask = SimpleITK.DICOMOrient(mask, "LPS")
    return json.loads(result.get_payload())["outcome"], SimpleITK.GetArrayFromImage(mask).squeeze()


def _ask_deploy(programs: Path, bundle: Path, scan: Path, work: Path) -> Answer:
    app, answer = Path(__file__).with_name("deploy_app.py"), work / "answer.npz"
    answer.unlink(missing_ok=True)
    ran = subprocess.run(
        [programs / "python", app, bundle, scan.parent, answer], capture_output=True, text=True
    )
    if not answer.exists():
        return "withheld" if "The result is withheld" in ran.stderr else ran.stderr[-500:], None
    with np.load(answer) as saved:
        return str(saved["outcome"]), saved["mask"].squeeze()


def _agrees(host: str, scan: Path, answer: Answer, model: api.Predictor) -> bool:
    (outcome, mask), ours = answer, model.examine(scan)
    agreement = None if mask is None else float(np.mean(mask == ours.masks[0]))
    passed = outcome == ours.outcome and (agreement is None or agreement >= _MIN_AGREEMENT)
    figures = {"outcome": outcome, "agreement": agreement, "passed": passed}
    print(json.dumps({"host": host, "scan": "/".join(scan.parts[-2:]), **figures}), flush=True)
    return passed


def main() -> None:
    """Print a line of JSON for each answer."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--python", default="python3.12")
    parser.add_argument("--work", default="hosts", type=lambda name: Path(name).absolute())
    options = parser.parse_args()
    work, model = options.work, api.load_model(options.model)
    bundle = api.run("export", model=options.model, output_dir=work / "export") / "bundle"
    shutil.rmtree(work / "scans", ignore_errors=True)
    for picture in options.pictures:
        _write_formats(picture, work / "scans")
    scans = sorted(path for path in (work / "scans").rglob("*") if path.is_file())
    with _label_server(_environment(options, "label"), bundle, work) as address:
        passed = [_agrees("label", scan, _ask_label(address, scan, work), model) for scan in scans]
    programs, series = _environment(options, "deploy"), [scan for scan in scans if scan.suffix == ".dcm"]
    passed += [_agrees("deploy", scan, _ask_deploy(programs, bundle, scan, work), model) for scan in series]
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
