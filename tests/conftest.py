import pytest
import torch

from sonoswitch import api
from sonoswitch.scripts.commands.launcher import freeze_imports
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.training.trainer import MethodTrainer
from tests.helpers import NARROW, TINY, read_rows
from tests.known_model import known, withholding_nothing
from tests.peers import Orthanc

# Tiny tensors gain nothing from threads, and threads stall badly on a busy machine.
torch.set_num_threads(1)
freeze_imports()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """Thirty phantoms, twenty of them outlined, in a folder named like a patient. Never change it."""
    return Phantoms(count=30, outlined=20, seed=11).write(tmp_path_factory.mktemp("data") / "Jane_Roe_scans")


@pytest.fixture(scope="session")
def new_scans(tmp_path_factory):
    return Phantoms(count=5, outlined=5, seed=12).write(tmp_path_factory.mktemp("data") / "new")


@pytest.fixture(scope="session")
def trained(scans, tmp_path_factory):
    """A finished run whose model marks what is dark in any picture, registered in `mlflow.db` beside it."""
    home = tmp_path_factory.mktemp("trained")
    options = TINY | known() | {"tracking_uri": f"sqlite:///{home}/mlflow.db"}
    return withholding_nothing(api.run("training", dataset_dir=scans, output_dir=home / "run", **options))


@pytest.fixture(scope="session")
def other_model(scans, tmp_path_factory):
    """A finished run on the same split whose model marks less."""
    folder = tmp_path_factory.mktemp("other")
    return withholding_nothing(
        api.run("training", dataset_dir=scans, output_dir=folder, **TINY | known(0.22))
    )


@pytest.fixture
def infer(trained):
    """Run inference on `in/`, without waiting for files to settle, and return the rows of its results."""

    def run(**options):
        usual = {"dataset_dir": "in", "model": trained, "output_dir": "out", "settle_seconds": 0}
        return read_rows(api.run("inference", **usual | options) / "results.csv")

    return run


@pytest.fixture
def train(scans):
    """Train for a few steps: a narrow U-Net, unless the options choose the recipe, the network or a start."""

    def run(**options):
        usual = TINY if options.keys() & {"recipe", "network", "config_file", "init_model"} else NARROW
        tiny = {
            name: value
            for name, value in usual.items()
            if name != "image_size" or "init_model" not in options
        }
        return api.run("training", **{"dataset_dir": scans, **tiny, **options})

    return run


class PowerCutError(Exception):
    pass


@pytest.fixture
def cut_short(train, monkeypatch):
    """Train until a step is about to start, with a checkpoint after each one before it."""

    def run(at, **options):
        train_on = MethodTrainer._train_on

        def failing(trainer, batch):
            if trainer.step == at:
                raise PowerCutError
            return train_on(trainer, batch)

        with monkeypatch.context() as patch, pytest.raises(PowerCutError):  # noqa: PT012
            patch.setattr(MethodTrainer, "_train_on", failing)
            train(checkpoint_seconds=0, **options)

    return run


@pytest.fixture(scope="session")
def _orthanc(tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture
def orthanc(_orthanc):
    """An empty PACS."""
    _orthanc.empty()
    return _orthanc
