"""The `studio` workflow: serve the page for outlining, training and reviewing."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ..config.options import WORKFLOWS
from ..config.request import Request
from ..dataset.check import DatasetOptions
from ..errors import UserError
from ..files import RUNS_DIR
from ..output_folder import OutputOptions
from ..registry.lookup import FoundModel, NoModelError, RegistryOptions
from ..studio.app import build_app
from ..studio.assistant import Assistant
from ..studio.review import Review
from ..studio.server import Server
from ..studio.trainer import Trainer
from ..studio.workspace import Workspace

_PHANTOM_LABELS = RUNS_DIR / "phantoms-labels"


@dataclass(frozen=True, kw_only=True)
class _Options:
    device: torch.device
    results_dir: Path | None = None
    weights_dir: Path | None = None
    training_config: str | None = None


def run(request: Request) -> None:
    """Serve until the process is interrupted."""
    config = request.config()
    options, server, registry = config.read(_Options), config.read(Server), config.read(RegistryOptions)
    is_reviewing_only = options.results_dir is not None and config["dataset_dir"] is None
    dataset = None if is_reviewing_only else _with_labels_dir(config.read(DatasetOptions))

    def trainer_for(labels: Path) -> Trainer:
        shared = WORKFLOWS["training"].options.keys() & request.workflow.options.keys()
        given = {name: request.option(name) for name in sorted(shared) if request.sets(name)}
        if dataset and dataset.labels_dir:
            given["labels_dir"] = labels.resolve()
        if config["dataset_dir"] is None:
            given["phantoms"] = config.content["phantoms"]
        if options.training_config:
            given["config_file"] = options.training_config
        first_folder = config.read(OutputOptions).folder("studio")
        return Trainer(first_folder=first_folder, labels=labels, options=given)

    def choose_model() -> FoundModel:
        if str(registry.model).lower() == "none" and registry.model is not None:
            raise NoModelError
        return registry.choose(for_phantoms=config["dataset_dir"] is None)

    with server.bind() as listener, _half_the_cores():
        workspace = Workspace(
            review=Review(options.results_dir) if options.results_dir else None,
            assistant=Assistant(weights_dir=options.weights_dir, device=options.device),
            dataset=dataset,
            trainer_for=trainer_for,
            choose_model=choose_model,
        )
        with closing(workspace), suppress(KeyboardInterrupt):
            server.serve(build_app(workspace), listener)


@contextmanager
def _half_the_cores() -> Iterator[None]:
    """A click is answered beside the work in the background, and threads that share a core stall."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 2))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _with_labels_dir(dataset: DatasetOptions) -> DatasetOptions:
    """Make the folder for the outlines, if it is named. The phantoms' own folder is temporary."""
    if dataset.dataset_dir is None:
        dataset = replace(dataset, labels_dir=dataset.labels_dir or _PHANTOM_LABELS)
    elif not dataset.dataset_dir.is_dir():
        raise UserError(f"--dataset_dir {dataset.dataset_dir} is not a folder.")
    if dataset.labels_dir and not (
        dataset.dataset_dir and (dataset.dataset_dir / dataset.labels_dir).is_dir()
    ):
        dataset.labels_dir.mkdir(parents=True, exist_ok=True)
    return dataset
