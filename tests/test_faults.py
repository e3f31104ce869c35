"""After each fault: a clear message, nothing lost, and the same command finishes the work.

Kills and a second job are in test_resume.py and test_nightly.py, and outages in test_registry.py.
"""

import os
import resource
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from sonoswitch import api
from sonoswitch.scripts.commands import dispatch, launcher
from tests.helpers import (
    NARROW,
    SHORT_FORM,
    TINY,
    command,
    flags,
    flip_a_bit,
    last_weights,
    offline,
    program,
    read_rows,
    same_tensors,
)


@contextmanager
def disk_with_room_for(size):
    """The kernel then cuts a write short, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def launch(monkeypatch):
    monkeypatch.setattr(dispatch, "set_up_process", lambda: None)
    return lambda workflow, **options: launcher.main([workflow, *flags(**options)])


def test_a_full_disk_keeps_the_last_checkpoint(scans, train, cut_short, launch, caplog):
    cut_short(2, output_dir="run")
    with (
        disk_with_room_for(10**5),
        pytest.raises(SystemExit, match=r"checkpoint.pt: File too large.*same command"),
    ):
        launch("training", dataset_dir=scans, output_dir="run", **NARROW)
    assert not list(Path("run").glob("*.partial"))
    caplog.set_level("INFO", "sonoswitch")
    assert same_tensors(last_weights(train(output_dir="run")), last_weights(train()))
    assert "Resuming at step 2" in caplog.text


def test_a_full_disk_keeps_the_masks_that_are_done(scans, trained, launch, caplog):
    options = {"dataset_dir": scans, "model": trained, "settle_seconds": 0}
    whole = api.run("inference", output_dir="whole", **options)
    nearly_all = (whole / "index.sqlite").stat().st_size - 1
    with disk_with_room_for(nearly_all), pytest.raises(SystemExit, match=r"disk is full.*same command"):
        launch("inference", output_dir="out", **options)
    caplog.set_level("INFO", "sonoswitch")
    resumed = api.run("inference", output_dir="out", **options)
    assert "were done already" in caplog.text
    assert read_rows(resumed / "results.csv") == read_rows(whole / "results.csv")


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: os.truncate(path, 5000)])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(train, cut_short, caplog, damage):
    caplog.set_level("INFO", "sonoswitch")
    wide = {"recipe": "switch-unet"}  # A narrow one's checkpoint is mostly headers and padding.
    cut_short(3, output_dir="run", **wide)
    damage("run/checkpoint.pt")
    assert same_tensors(last_weights(train(output_dir="run", **wide)), last_weights(train(**wide)))
    assert "checkpoint.pt is damaged" in caplog.text
    assert "Resuming at step 2" in caplog.text
    assert not Path("run/checkpoint-previous.pt").exists()


def test_without_a_good_checkpoint_the_command_stops_once(train, cut_short):
    cut_short(1, output_dir="run")
    flip_a_bit("run/checkpoint.pt")
    with pytest.raises(api.UserError, match="no earlier checkpoint"):
        train(output_dir="run")
    assert same_tensors(last_weights(train(output_dir="run")), last_weights(train()))


def test_a_read_only_output_is_named(scans, train, cut_short):
    cut_short(2, output_dir="run")
    Path("run").chmod(0o555)
    unprivileged = [] if os.geteuid() else [program("setpriv"), "--bounding-set", "-dac_override"]
    done = command(
        *unprivileged, *SHORT_FORM, "training", *flags(dataset_dir=scans, output_dir="run", **NARROW)
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("error: run/")
    assert "Permission denied" in done.stderr
    Path("run").chmod(0o755)
    assert same_tensors(last_weights(train(output_dir="run")), last_weights(train()))


WATCHED = """
import sys
events = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, given: event in events and print("NETWORK", given))
from sonoswitch.scripts.commands.launcher import main
for words in (sys.argv[1:], ["promote"], ["inference", *sys.argv[2:4]]):
    main(words)
import socket
socket.getaddrinfo("127.0.0.1", 1)
"""


def test_a_default_run_opens_no_connection(new_scans):
    """The libraries' telemetry turns itself off under CI and pytest, so their variables are left out."""
    options = {name: value for name, value in (TINY | offline("switch")).items() if name != "tracking_uri"}
    words = flags(dataset_dir=new_scans, **options)
    bare = {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), "OMP_NUM_THREADS": "1"}
    done = command(sys.executable, "-c", WATCHED, "training", *words, env=bare)
    assert done.returncode == 0, done.stderr
    assert "Segmented 5 of 5" in done.stdout
    assert done.stdout.count("NETWORK") == 1  # The last line's, which shows that the hook hears.
