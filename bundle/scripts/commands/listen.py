"""The `listen` workflow: a DICOM node that receives, segments and sends."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from ..config.request import Request
from ..errors import UserError
from ..files import exclusive_folder
from ..output_folder import OutputOptions, check_purpose
from ..pacs.address import open_archive
from ..pacs.inbox import Inbox, Limits
from ..pacs.node import Node, warm_up
from ..pacs.receiver import Endpoint, Receiver
from ..pacs.sender import keep_sending
from ..prediction.predictor import Predictor
from ..registry.following import Follower, Loaded
from ..registry.lookup import RegistryOptions
from ..results.folder import ResultsFolder
from ..results.inputs import INBOX, remember_input_folder
from ..results.outbox import Outbox, Rule
from ..results.staging import discard_staged
from ..results.status import Problems, note_node_start
from ..results.tables import write_tables

logger = logging.getLogger(__name__)

_FAREWELL_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class _Options:
    registry_seconds: float
    pacs: str | None = None
    unreviewed: bool = False


@dataclass(frozen=True, kw_only=True)
class _Running:
    device: torch.device
    batch_size: int | None = None
    amp: bool = False


def run(request: Request) -> Path:
    """Serve until Ctrl-C or SIGTERM."""
    options, own, limits = request.read(_Options), request.read(Endpoint), request.read(Limits)
    own.check_allowed()
    if options.unreviewed and options.pacs is None:
        raise UserError("--unreviewed says what to send, and so needs --pacs.")
    archive = None if options.pacs is None else open_archive(options.pacs, own)
    follower = Follower(request.read(RegistryOptions), partial(_load, request))
    with _claimed(request.read(OutputOptions).folder("listen")) as results, ExitStack() as running:
        note_node_start(results.index, min_free_mb=limits.min_free_mb)
        (inbox := Inbox(results.root / INBOX, limits)).prepare()
        node = Node(results, inbox.root, lambda: follower.current)
        running.enter_context(suppress(KeyboardInterrupt))
        running.enter_context(_interrupted_by_sigterm())
        running.enter_context(Receiver(inbox, on_stored=node.on_stored, on_refused=_log_refusal).serving(own))
        running.enter_context(
            _beside(partial(_keep_following, results.root, follower, options.registry_seconds))
        )
        if archive:
            Outbox(results, rule := replace(request.read(Rule), pacs=archive.address)).remember()
            running.enter_context(_beside(partial(keep_sending, results.root, rule, archive)))
        logger.info(
            "Listening as %s on %s:%d, to %s.", own.ae_title, own.host, own.port, ", ".join(own.allow)
        )
        node.run()
    logger.info("Stopped. The same command goes on with whatever is waiting.")
    return results.root


def _load(request: Request, registry: RegistryOptions) -> Loaded:
    found = registry.choose()
    config = request.config(found.model.metadata["parts"])
    options, model = config.read(_Running), found.model.edited(config.content)
    predictor = Predictor.of(model, options.device, batch_size=options.batch_size, amp=options.amp)
    warm_up(predictor)
    return predictor, found.address


@contextmanager
def _claimed(root: Path) -> Iterator[ResultsFolder]:
    with exclusive_folder(root):
        check_purpose(root, "listen")
        with closing(ResultsFolder(root, dicom=True)) as results:
            remember_input_folder(results.index, root / INBOX)
            with results.index.locked():
                discard_staged(root)
            yield results
            write_tables(results)


def _keep_following(root: Path, follower: Follower, seconds: float, stop: threading.Event) -> None:
    with closing(ResultsFolder(root)) as results:
        problems = Problems(results.index)
        while not stop.wait(seconds):
            try:
                follower.refresh()
                problems.clear("the registry")
            except (UserError, OSError) as error:
                problems.report("the registry", f"The model stays {follower.current[1]}: {error}")


def _log_refusal(sender: str, error: UserError) -> None:
    logger.warning("Refused %s: %s", sender, error)


@contextmanager
def _beside(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run work in a thread, and ask it to stop when the block ends. If it dies, so does the node."""
    stop, failures = threading.Event(), []

    def guarded() -> None:
        try:
            work(stop)
        except Exception as error:
            failures.append(error)
            signal.raise_signal(signal.SIGTERM)

    (thread := threading.Thread(target=guarded, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_FAREWELL_SECONDS)
        for failure in failures:
            raise failure


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """All work survives a kill, so it may be interrupted anywhere."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
