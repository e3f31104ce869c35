"""One training run's record in MLflow. Every call may be repeated after a failure or a kill."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..model.stored import METADATA, read_metadata
from ..reports.model_card import model_card, model_facts
from .pyfunc import save_pyfunc
from .store import Store, StoreError

if TYPE_CHECKING:
    from mlflow import MlflowClient

KEY_TAG = "sonoswitch.run"


class Tracker:
    """Logs through `MlflowClient`, which, unlike `mlflow.start_run`, adds no user name or script path.

    Args:
        store: Where to log.
        key: Finds the same MLflow run again when training resumes.
        model_name: The registered model, and the experiment.
        run_name: The run's title.
        settings: Logged as parameters. The caller has left out all that is private.
    """

    def __init__(
        self, store: Store, *, key: str, model_name: str, run_name: str, settings: Mapping[str, object]
    ) -> None:
        import_module("mlflow")  # Not later in the logging thread, where it would stall the first steps.
        self.store, self.model_name = store, model_name
        self._key, self._run_name, self._settings = key, run_name, settings
        self._run_id = ""
        self._parent: Tracker | None = None
        self._sent_until: dict[str, int] = {}
        self._lock = threading.Lock()

    def child(self, key: str, run_name: str, settings: Mapping[str, object]) -> Tracker:
        """Return the tracker of a run that is nested in this one."""
        child = Tracker(self.store, key=key, model_name=self.model_name, run_name=run_name, settings=settings)
        child._parent = self
        return child

    def log_curves(self, series: Mapping[str, Sequence[tuple[int, float]]]) -> None:
        """Send the points that the store does not have yet."""
        from mlflow.entities import Metric

        with self._client() as client:
            now = int(1000 * time.time())
            for name, points in list(series.items()):
                if name not in self._sent_until:
                    stored = client.get_metric_history(self._run_id, name)
                    self._sent_until[name] = max((metric.step for metric in stored), default=-1)
                sent_until = self._sent_until.pop(name)  # A failure leaves it to be asked for again.
                new = [Metric(name, value, now, step) for step, value in points if step > sent_until]
                if new:
                    client.log_batch(self._run_id, metrics=new)
                self._sent_until[name] = new[-1].step if new else sent_until

    def log_settings(self, settings: Mapping[str, object]) -> None:
        """Add parameters that were not known at the start."""
        with self._client() as client:
            _log_new_params(client, self._run_id, settings)

    def register(self, model_folder: Path) -> str:
        """Upload the model and return its `models:/` address. A run registers one version at most."""
        with self._client() as client:
            name = self.model_name
            versions = client.search_model_versions(f"name = '{name}' and run_id = '{self._run_id}'")
            if versions:
                return f"models:/{name}/{versions[0].version}"
            with TemporaryDirectory() as staging:
                save_pyfunc(model_folder, Path(staging, "model"))
                client.log_artifacts(self._run_id, staging)
            if not client.search_registered_models(f"name = '{name}'"):
                client.create_registered_model(name)
            source = f"{client.get_run(self._run_id).info.artifact_uri}/model"
            metadata = read_metadata(model_folder / METADATA)
            tags = {KEY_TAG: self._key} | model_facts(metadata["provenance"])
            version = client.create_model_version(
                name, source, self._run_id, tags, description=model_card(metadata)
            )
            return f"models:/{name}/{version.version}"

    def end(self, status: str) -> None:
        """Mark the run `FINISHED`, `FAILED` or `KILLED`."""
        with self._client() as client:
            client.set_terminated(self._run_id, status)

    @contextmanager
    def _client(self) -> Iterator[MlflowClient]:
        with self._lock, self.store.client() as client:
            self._run_id = self._run_id or self._open_run(client)
            yield client

    def _open_run(self, client: MlflowClient) -> str:
        experiment = client.get_experiment_by_name(self.model_name)
        if experiment and experiment.lifecycle_stage != "active":
            raise StoreError(
                f"The experiment {self.model_name} was deleted. Restore it, or give another --model_name."
            )
        experiment_id = (
            experiment.experiment_id
            if experiment
            else client.create_experiment(self.model_name, self.store.artifact_location)
        )
        earlier = client.search_runs([experiment_id], f"tags.`{KEY_TAG}` = '{self._key}'")
        run = earlier[0] if earlier else client.create_run(experiment_id, None, self._tags(), self._run_name)
        client.update_run(run.info.run_id, status="RUNNING")
        _log_new_params(client, run.info.run_id, self._settings)
        return run.info.run_id

    def _tags(self) -> dict[str, str]:
        if self._parent is None:
            return {KEY_TAG: self._key}
        with self._parent._client():
            return {KEY_TAG: self._key, "mlflow.parentRunId": self._parent._run_id}


def _log_new_params(client: MlflowClient, run_id: str, settings: Mapping[str, object]) -> None:
    from mlflow.entities import Param

    known = client.get_run(run_id).data.params
    client.log_batch(
        run_id, params=[Param(name, str(value)) for name, value in settings.items() if name not in known]
    )
