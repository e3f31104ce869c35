"""The GPU benchmark must be ready for the day that there is a GPU."""

import sys
from argparse import Namespace

from benchmarks import gpu


def test_the_gpu_benchmarks_trials_pass_on_a_cpu_without_mlflow(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    options = Namespace(device="cpu", small=True, recipes=["switch"])
    figures = {trial: gpu.run(trial, options, words) for trial, words in dict(gpu.trials(options)).items()}
    assert [item["passed"] for item in figures.values() if "passed" in item] == [True, True]
    assert sum(item.get("seconds_per_step", 0) > 0 for item in figures.values()) == 2
