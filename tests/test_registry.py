"""Tracking and the registry, on real SQLite stores and a real server."""

import getpass
import json
import os
import re
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest
import requests
from mlflow import MlflowClient

from sonoswitch import api
from sonoswitch.scripts.model.stored import StoredModel
from sonoswitch.scripts.registry.pyfunc import save_pyfunc
from tests.helpers import (
    BUNDLE,
    PHANTOM,
    command,
    free_port,
    read_json,
    read_png,
    read_rows,
    same_tensors,
    serving,
    weights,
)
from tests.known_model import known, withholding_all


def store_of(trained):
    return f"sqlite:///{trained.parent}/mlflow.db"


def chosen_model(**options):
    return read_rows(api.run("inference", **options) / "results.csv")[0]["model"]


def test_a_run_logs_its_settings_curves_and_scores(trained):
    client = MlflowClient(store_of(trained))
    (version,) = client.search_model_versions()
    run = client.get_run(version.run_id)
    assert (version.name, run.info.status) == ("sonoswitch", "FINISHED")
    assert run.data.params.items() >= {
        ("recipe", "switch-unet"),
        ("steps", "4"),
        ("amp", "False"),
        ("images.labeled", "16"),
        ("method.temperature", "0.07"),
        ("image_size", "[32, 48]"),
    }
    assert run.data.metrics["test_dice"] == read_json(trained / "metrics.json")["dice"]["mean"]
    logged = sorted(
        [metric.step, metric.value] for metric in client.get_metric_history(version.run_id, "loss")
    )
    assert logged == read_json(trained / "curves.json")["loss"]


def test_the_registry_and_pyfunc_give_the_run_folders_masks(trained, new_scans, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_of(trained))
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    images = [read_png(path) for path in sorted(new_scans.glob("*[0-9].png"))]
    expected = [api.load_model(trained).segment(image) for image in images]
    output = api.run("inference", dataset_dir=new_scans, model="models:/sonoswitch/latest")
    np.testing.assert_array_equal([read_png(path) for path in sorted((output / "masks").iterdir())], expected)
    pyfunc = mlflow.pyfunc.load_model("models:/sonoswitch/1")
    np.testing.assert_array_equal(pyfunc.predict(images[0]), expected[0])
    np.testing.assert_array_equal(pyfunc.predict(np.stack(images)), expected)
    np.testing.assert_array_equal(pyfunc.predict(images), expected)
    with pytest.raises(api.UserError):
        pyfunc.predict(str(new_scans / "synthetic_000.png"))


def test_a_registered_model_brings_its_own_wheel_and_asks_no_index_for_sonoswitch(trained):
    (requirements,) = (trained.parent / "mlartifacts").rglob("requirements.txt")
    (wheel,) = [line for line in requirements.read_text().splitlines() if "sonoswitch" in line]
    offline = ["--no-index", "--no-deps", "--no-compile", "--target", Path("site").absolute()]
    assert (
        command(sys.executable, "-m", "pip", "install", *offline, wheel, cwd=requirements.parent).returncode
        == 0
    )
    for name in ("api.py", "py.typed", "configs/train.yaml", "scripts/reports/templates/page.html"):
        assert Path("site/sonoswitch", name).read_bytes() == (BUNDLE / name).read_bytes()


def test_nothing_private_reaches_the_store_or_the_model(trained, scans):
    stored = [path for path in (trained.parent / "mlartifacts").rglob("*") if path.is_file()]
    assert any(path.name == "model.pt" for path in stored)
    for path in [trained.parent / "mlflow.db", *stored]:
        for private in (
            "Jane_Roe",
            "synthetic_0",
            str(scans.parent),
            str(trained),
            "mlflow.user",
            "mlflow.source",
        ):
            assert private.encode() not in path.read_bytes(), path
    texts = "".join(path.read_text() for path in stored if path.suffix not in (".pt", ".whl"))
    assert not re.search(rf"/tmp|/home|\b{getpass.getuser()}\b", texts)


def test_telemetry_is_off_outside_tests_too():
    code = "import mlflow, sonoswitch; print(mlflow.telemetry.utils.is_telemetry_disabled())"
    assert command(sys.executable, "-c", code, env={"PATH": os.environ["PATH"]}).stdout == "True\n"


def test_the_default_model_is_the_champion_then_the_installed_one_then_the_only_run(
    train, trained, new_scans
):
    for name in ("pyproject.toml", "uv.lock"):  # MLflow would upload these two.
        Path(name).touch()
    train(dataset_dir=None, tracking_uri=None)
    assert not list(Path("runs").rglob("uv.lock"))
    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').absolute()}")
    assert [model.name for model in client.search_registered_models()] == ["sonoswitch-demo"]
    with pytest.raises(api.UserError, match="no default model"):
        chosen_model(dataset_dir=new_scans)
    assert chosen_model() == "runs/phantoms-switch-unet"

    first = train(tracking_uri=None)
    assert chosen_model(dataset_dir=new_scans) == str(first)
    second = train(tracking_uri=None, seed=1, **known())
    with pytest.raises(api.UserError, match=rf"(?s)several finished runs.*{second}"):
        chosen_model(dataset_dir=new_scans)

    StoredModel.open(trained / "model").install(Path("bundle/models"))
    assert chosen_model(dataset_dir=new_scans, bundle_root="bundle") == "bundle/models"
    api.run("promote", model=second)
    assert chosen_model(dataset_dir=new_scans, bundle_root="bundle") == "models:/sonoswitch/2"


def test_an_outage_costs_no_training_and_the_same_command_registers_once(train, new_scans, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    port = free_port()
    options = {"tracking_uri": f"http://me:secret@127.0.0.1:{port}", "output_dir": "run"}
    with pytest.raises(api.UserError, match="trained and safe") as refusal:
        train(**options)
    assert "secret" not in str(refusal.value)
    trained_at = Path("run/checkpoint.pt").stat().st_mtime_ns

    with serving("server", "--port", port, "--workers", 1, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        train(**options)
        train(**options)
        client = MlflowClient(options["tracking_uri"])
        (version,) = client.search_model_versions()
        assert len(client.get_metric_history(version.run_id, "loss")) == 4
        registered = api.load_model("models:/sonoswitch/1", tracking_uri=options["tracking_uri"])
    image = new_scans / "synthetic_000.png"
    assert same_tensors(registered.network.state_dict(), weights("run"))
    np.testing.assert_array_equal(registered.segment(image), api.load_model("run").segment(image))
    assert Path("run/checkpoint.pt").stat().st_mtime_ns == trained_at


def test_a_failed_run_is_marked_so(train):
    with pytest.raises(api.UserError, match="finite"):
        train(tracking_uri=f"sqlite:///{Path('mlflow.db').absolute()}", max_iters=20, learning_rate=1e6)
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}")
    (run,) = client.search_runs([client.get_experiment_by_name("sonoswitch").experiment_id])
    assert run.info.status == "FAILED"
    assert client.search_model_versions() == []


def test_a_version_carries_its_scores_counts_and_card(trained):
    (version,) = MlflowClient(store_of(trained)).search_model_versions()
    assert float(version.tags["dice"]) == pytest.approx(
        read_json(trained / "metrics.json")["dice"]["mean"], abs=1e-4
    )
    assert (version.tags["images_labeled"], version.tags["cases"]) == ("16", "2")
    assert version.description == (trained / "model/docs/README.md").read_text()


def test_promoting_refuses_a_worse_or_useless_model_unless_forced_and_rolls_back(train, new_scans, caplog):
    caplog.set_level("INFO", "sonoswitch")
    uri = f"sqlite:///{Path('mlflow.db').absolute()}"

    def promote(version=None, **options):
        caplog.clear()
        api.run(
            "promote", tracking_uri=uri, **{"model": version and f"models:/sonoswitch/{version}"} | options
        )
        return int(MlflowClient(uri).get_model_version_by_alias("sonoswitch", "champion").version)

    good = train(tracking_uri=uri, **known())
    assert promote() == 1
    train(tracking_uri=uri, **known(0.22))
    for below in (-1, 2):  # One marks nothing, and one everything.
        train(tracking_uri=uri, dataset_dir=new_scans, holdout=0.5, **known(below))
    with pytest.raises(api.UserError, match=r"(?s)Say which.*models:/sonoswitch/3: switch-unet, Dice"):
        promote()
    for version, objection in {2: "lower Dice", 3: "useless", 4: "useless"}.items():
        with pytest.raises(api.UserError, match=f"{objection}.*--force"):
            promote(version)
    assert "NOT scored on the same cases" in caplog.text
    assert int(MlflowClient(uri).get_model_version_by_alias("sonoswitch", "champion").version) == 1
    assert promote(2, force=True, reason="A trial") == 2
    assert re.search(r"(?s)too few to tell.*Both were scored on the same", caplog.text)
    assert (promote(model=good), promote(2)) == (1, 2)
    tags = MlflowClient(uri).get_model_version("sonoswitch", "2").tags
    first, _ = (
        json.loads(tags[name]) for name in sorted(tags) if re.fullmatch(r"champion\.20\d{6}T.*Z", name)
    )
    assert (first["by"], first["reason"], first["replaces"]) == (
        getpass.getuser(),
        "A trial",
        "models:/sonoswitch/1",
    )
    assert "lower Dice" in first["overruled"]


def test_the_served_model_answers_with_the_same_mask(trained):
    port, words = free_port(), ["-m", "models:/sonoswitch/1", "--env-manager", "local"]
    with serving("models", "serve", *words, "--port", port, MLFLOW_TRACKING_URI=store_of(trained)):
        plain, judged = (
            requests.post(
                f"http://127.0.0.1:{port}/invocations", json={"inputs": PHANTOM.tolist(), **more}, timeout=120
            ).json()["predictions"]
            for more in ({}, {"params": {"outcome": True}})
        )
    np.testing.assert_array_equal([plain, judged["mask"]], [api.load_model(trained).segment(PHANTOM)] * 2)
    assert judged["outcome"] == "found"


def test_mlflow_tells_a_withheld_draft_when_asked_for_the_outcome(trained):
    save_pyfunc(withholding_all(trained, "doubtful") / "model", Path("wrapped"))
    answers = mlflow.pyfunc.load_model("wrapped").predict(np.stack([PHANTOM] * 2), params={"outcome": True})
    assert [answer["outcome"] for answer in answers] == ["withheld"] * 2
    np.testing.assert_array_equal(answers[1]["mask"], api.load_model(trained).segment(PHANTOM))
