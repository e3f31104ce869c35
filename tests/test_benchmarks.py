"""The GPU benchmark must be ready for the day that there is a GPU."""

import json
import os
import sys
from pathlib import Path

from tests.helpers import BUNDLE, command


def test_the_gpu_benchmark_runs_on_a_cpu_without_mlflow():
    for name in ("mlflow", "transformers"):
        Path(f"{name}.py").write_text("raise ImportError")
    environment = os.environ | {"PYTHONPATH": f"{Path.cwd()}{os.pathsep}{BUNDLE.parent}"}
    done = command(sys.executable, "-m", "benchmarks.gpu", "--device", "cpu", "switch", env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    trials = {line["trial"]: line for line in map(json.loads, done.stdout.splitlines())}
    assert trials["check_replay switch"]["replayed_to_eager"] == 0
    assert trials["time_step switch amp cuda_graph"]["seconds_per_step"] > 0
