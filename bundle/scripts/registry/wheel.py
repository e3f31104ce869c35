"""The running SonoSwitch as a wheel, since no package index has it and its source folder may be gone."""

import base64
import hashlib
import zipfile
from pathlib import Path

from ... import __version__
from ..files import BUNDLE_ROOT

WHEEL_NAME = f"sonoswitch-{__version__}-py3-none-any.whl"

_CONTENTS = ("*.py", "LICENSE", "py.typed", "requirements.txt", "configs/**/*.*", "scripts/**/*.*")
_INFO = f"sonoswitch-{__version__}.dist-info"


def write_wheel(folder: Path) -> None:
    """Write it into a folder. It holds the package's own files, and none of `models/`."""
    paths = sorted(path for pattern in _CONTENTS for path in BUNDLE_ROOT.glob(pattern))
    files = {
        f"sonoswitch/{path.relative_to(BUNDLE_ROOT).as_posix()}": path.read_bytes()
        for path in paths
        if path.suffix != ".pyc"
    }
    needs = [f"Requires-Dist: {line}" for line in (BUNDLE_ROOT / "requirements.txt").read_text().splitlines()]
    files[f"{_INFO}/METADATA"] = _lines(
        "Metadata-Version: 2.1",
        "Name: sonoswitch",
        "Requires-Python: >=3.14",
        f"Version: {__version__}",
        *needs,
    )
    files[f"{_INFO}/WHEEL"] = _lines("Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any")
    files[f"{_INFO}/RECORD"] = _lines(*map(_record, files, files.values(), strict=True), f"{_INFO}/RECORD,,")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / WHEEL_NAME, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data, zipfile.ZIP_DEFLATED, compresslevel=1)


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}"
