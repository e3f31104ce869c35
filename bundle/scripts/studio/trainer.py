"""Running `training` and `promote` as the ordinary commands, each in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ..errors import UserError
from ..files import OUTPUT_MARKER, is_locked, write_json
from ..output_folder import numbered
from ..runs.record import Run

_LOG, _RECORD, _ALIVE = "training.log", ".training.json", ".process.lock"
_LAUNCH = "from sonoswitch.scripts.commands.launcher import main; main()"
# The command locks its folder only after seconds of imports, in which it must not seem to have stopped.
_STAY_ALIVE = "import filelock; alive = filelock.FileLock({!r}); alive.acquire(); "
_PROGRESS = re.compile(r"^[\w-]+ (\d+)/(\d+), .*", re.MULTILINE)
_LOG_LINES = 200


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How the latest run stands.

    Attributes:
        state: `none`, `running`, `stopped` or `finished`. One that failed is stopped, and its log says why.
        share: Of its steps, from 0 to 1.
        line: The command's last word on its steps.
    """

    state: str
    folder: str = ""
    share: float = 0
    line: str = ""
    log: str = ""


class Trainer:
    """One training at a time. Its state is in its files, so it outlives the tab and the studio.

    Args:
        first_folder: The folder of the first run. Later ones are numbered.
        labels: The folder of outlines, which remembers the latest run.
        options: Those of `training`, by name.
    """

    def __init__(self, *, first_folder: Path, labels: Path, options: Mapping[str, Any]) -> None:
        self._first_folder, self._record, self._options = first_folder, labels / _RECORD, options
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    @property
    def folder(self) -> Path | None:
        """The latest run's."""
        folder = self._latest.get("folder")
        return Path(folder) if folder and Path(folder, _LOG).exists() else None

    def progress(self) -> Progress:
        """Read how the latest run stands."""
        if (folder := self.folder) is None:
            return Progress(state="none")
        is_running = self._has_process(folder) or is_locked(folder)
        run = None if is_running else Run.read(folder)
        state = "running" if is_running else "finished" if run and run.finished else "stopped"
        log = (folder / _LOG).read_text(encoding="utf-8", errors="replace")
        *_, last = None, *_PROGRESS.finditer(log)
        return Progress(
            state=state,
            folder=str(folder),
            share=int(last[1]) / int(last[2]) if last else 0,
            line=last[0] if last else "",
            log="\n".join(filter(None, _PROGRESS.sub("", log).splitlines()[-_LOG_LINES:])),
        )

    def start(self, *, resume: bool = False) -> None:
        """Begin a run on the outlines as they are now, or go on with the one that was stopped."""
        with self._lock:
            if self.progress().state == "running":
                raise UserError("A training is running already.")
            latest = self.folder
            is_reused = latest and (resume or not Run.read(latest))
            free = (path for path in numbered(self._first_folder) if not path.exists())
            folder = latest if latest and is_reused else next(free).absolute()
            folder.mkdir(parents=True, exist_ok=True)
            (folder / OUTPUT_MARKER).touch()
            with (folder / _LOG).open("ab" if resume else "wb") as log:
                options, first = (
                    {**self._options, "output_dir": folder},
                    _STAY_ALIVE.format(str(folder / _ALIVE)),
                )
                self._process = _launch("training", options, log, first=first)
            write_json(self._record, {"folder": str(folder), "process": self._process.pid})

    def stop(self) -> None:
        """Ask the run to save its state and end."""
        with self._lock:
            if (folder := self.folder) and self.progress().state == "running":
                if not self._has_process(folder):
                    raise UserError("This run was resumed outside the studio. Stop it there.")
                os.kill(self._latest["process"], signal.SIGTERM)

    def promote(self, *, reason: str, force: bool) -> str:
        """Make the latest run's model the champion. Return the command's verdict, or raise it."""
        if self.progress().state != "finished":
            raise UserError("There is no finished model to promote.")
        options = {
            name: self._options[name] for name in ("tracking_uri", "model_name") if name in self._options
        }
        options |= {"model": self.folder, "force": force, "reason": reason or "Promoted in the studio."}
        process = _launch("promote", options, subprocess.PIPE)
        lines = process.communicate()[0].decode(errors="replace").splitlines()
        sentences = [line for line in lines if line.endswith(".")]  # The rest is a table of scores.
        words = "\n".join(sentences or lines).replace("give --force and --reason", "press F")
        if process.returncode:
            raise UserError(words)
        return words

    def _has_process(self, folder: Path) -> bool:
        """Say whether the process that a studio started is still there."""
        return (self._process is not None and self._process.poll() is None) or is_locked(folder, _ALIVE)

    @property
    def _latest(self) -> dict[str, Any]:
        return json.loads(self._record.read_bytes()) if self._record.exists() else {}


def _launch(
    workflow: str, options: Mapping[str, Any], output: IO[bytes] | int, *, first: str = ""
) -> subprocess.Popen[bytes]:
    words = [
        f"--{name}={value if isinstance(value, str | Path) else json.dumps(value)}"
        for name, value in options.items()
    ]
    return subprocess.Popen(
        [sys.executable, "-u", "-P", "-c", first + _LAUNCH, workflow, *words],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"},
        start_new_session=True,  # Ctrl-C at the studio's terminal must not reach it.
    )
