"""How `training` and `compare` begin: the folder to write to, the cases, and the record in MLflow."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from ..data.cases import Split
from ..registry.lookup import DEFAULT_NAME, DEMO_NAME
from ..registry.store import Store
from ..registry.tracker import Tracker
from .claiming import claim_run
from .config import Config
from .history import inherit_split
from .outputs import output_folder
from .run_folder import Run
from .settings import run_settings


@contextmanager
def opened_run(config: Config, ending: str, *, has_model: bool = True) -> Iterator[Run]:
    """Lock and yield the run that a config describes. `ending` ends the name of its default folder."""
    settings, output_dir = run_settings(config), output_folder(config, ending)
    config.pin("phantoms", "folder")
    inherit_split(config, output_dir)
    with claim_run(
        output_dir,
        is_default=config["output_dir"] is None,
        settings=settings,
        check=partial(config.__getitem__, "split"),
        has_model=has_model,
    ) as run:
        yield run


def split_of(config: Config, run: Run) -> Split:
    """Return the cases that an unfinished run began with, or else those that the folder has now."""
    return run.frozen_split(config["folder"].root) if run.cases and not run.finished else config["split"]


def tracker_of(config: Config, store: Store, run: Run, name: str, settings: Mapping[str, object]) -> Tracker:
    """Return a run's record. That of phantoms says so, and is kept apart from real models."""
    synthetic = config["folder"].synthetic
    return Tracker(
        store,
        key=run.key,
        model_name=config["model_name"] or (DEMO_NAME if synthetic else DEFAULT_NAME),
        run_name=f"{name} (synthetic)" if synthetic else name,
        settings={"synthetic": synthetic, **settings},
    )
