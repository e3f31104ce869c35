import os
import pty
import re
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from sonoswitch.scripts.commands import dispatch, launcher, monai_entry
from sonoswitch.scripts.config.options import WORKFLOWS
from tests.helpers import (
    BUNDLE,
    NARROW,
    SHORT_FORM,
    STOCK_FORM,
    TORCHRUN,
    command,
    flags,
    last_weights,
    same_tensors,
)

STOCK_TRAINING = [*STOCK_FORM, "training", "--config_file", BUNDLE / "configs/train.yaml"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trainig", "no workflow 'trainig'"),
        ("training --datset_dir x", "Did you mean dataset_dir"),
        ("inference --modle x", "Did you mean model"),
        ("training scans", "Unexpected word 'scans'"),
        ("training --dataset_dir my scans", "Unexpected word 'scans'"),
        ("training --dataset_dir", "expected one argument"),
        ("training --fast", "--fast is not a known option"),
        ("training --dataset_dir nowhere", "nowhere is not a folder"),
        ("training --dataset_dir . --tracking_uri none", "holds no DICOM, PNG"),
        ("training --dataset_dir . --output_dir . --tracking_uri none", "must not be the input folder"),
        ("training --dataset_dir .", "would lie inside the input folder"),
        ("training --max_iters 0", "--max_iters needs a whole number of 1 or more"),
        ("training --minutes nan", "--minutes needs a number above 0"),
        ("training --minutes 1 --max_iters 5", "Give only one"),
        ("training --labeled_ratio 5", "up to 1"),
        ("training --recipe swich", "one of: 3d-vit, abd"),
        ("training --network resnet", "no network 'resnet'"),
        ("training --device tpu", "not available here"),
        ("training --labeled_batch 3", "equal and even"),
        ("training --method#temprature 1", "unexpected keyword argument 'temprature'"),
        ("training --augmentations#labelled 1", "Did you mean augmentations#labeled"),
        ("training --config_file absent.yaml", "absent.yaml cannot be read"),
        ("training --tracking_uri ./mlruns", "must be `none`, a server"),
        ("training --init_model x --network unet", "leave out --network"),
        ("training --init_model x --image_size [64,64]", "leave out --image_size"),
        ("training --checkpoint_seconds 5m", "needs a number"),
        ("training --image_size [8,8]", "whole numbers from 32"),
        ("inference", "no default model"),
        ("inference --model models:/sonoswitch", "must have the form"),
        ("inference --model models:/sonoswitch/1", "has no models:/sonoswitch/1"),
        ("evaluation --model . --split valid", "--split needs"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_result(words, message, monkeypatch):
    monkeypatch.setattr(dispatch, "set_up_process", lambda: None)
    with pytest.raises(SystemExit, match=rf"^error: .*{message}"):
        launcher.main(words.split())
    assert {path.name for path in Path().rglob("[!.]*") if path.is_file()} <= {"run.json", "split.csv"}


def test_help_needs_no_heavy_import():
    result = command(sys.executable, "-X", "importtime", *SHORT_FORM, "training", "--help")
    assert result.returncode == 0
    assert "--labeled_ratio" in result.stdout
    assert "torch" not in result.stderr


def test_stock_monai_stops_at_a_stray_word_before_any_work():
    result = command(*STOCK_TRAINING, "scans")
    assert (result.returncode, "Unexpected word" in result.stderr, "Traceback" in result.stderr) == (
        1,
        True,
        False,
    )
    assert not Path("runs").exists()


def test_stock_monais_help_is_ours(capsys):
    with pytest.raises(SystemExit, match="0"):
        monai_entry.from_command_line("training", ["training", "--config_file", "train.yaml", "--help"])
    assert "--labeled_ratio" in capsys.readouterr().out


def test_an_unpacked_copy_trains_and_segments_with_paths_as_typed(scans, train):
    shutil.copytree(BUNDLE, "unpacked")
    Path("unpacked/__init__.py").write_text(
        (BUNDLE / "__init__.py").read_text() + "\nprint('from the copy')\n"
    )
    shutil.copytree(scans, "2024_01")
    steps = [
        ("training", "train", flags(output_dir="run#2", **NARROW)),
        ("inference", "inference", flags(model="run#2")),
    ]
    outputs = []
    for workflow, config, options in steps:
        result = command(
            *STOCK_FORM,
            workflow,
            "--config_file",
            f"unpacked/configs/{config}.yaml",
            "--dataset_dir",
            "2024_01",
            *options,
        )
        assert result.returncode == 0, result.stderr
        outputs.append(result.stdout)
        assert "from the copy" in result.stdout
    assert "self-training 4/4, loss" in outputs[0]
    assert same_tensors(last_weights("run#2"), last_weights(train()))
    assert len(list(Path("runs/2024_01-inference/masks").iterdir())) == 30


def test_under_torchrun_a_terminal_gets_a_progress_bar(scans):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    subprocess.run(
        [*TORCHRUN, *STOCK_TRAINING[1:], *flags(dataset_dir=scans, **NARROW)],
        stderr=terminal,
        check=True,
        timeout=240,
    )
    shown = os.read(screen, 65536).decode()
    assert re.search(r"\r[█#]+ self-training 4/4, loss [\d.]+, val Dice [\d.]+, 00:00 left", shown)


def test_the_reference_lists_every_option_and_no_other():
    page = (BUNDLE.parent / "docs/reference.md").read_text(encoding="utf-8")
    options = {name for workflow in WORKFLOWS.values() for name in workflow.options}
    assert set(re.findall(r"`--(\w+)", page)) == options | {"config_file"}
