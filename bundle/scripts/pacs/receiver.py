"""Answering C-ECHO and C-STORE, for a node and for what a PACS hands over."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from pydicom import Dataset, uid
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification, register_uid  # type: ignore[attr-defined]

from ..errors import UserError
from ..formats.dicom_pixels import READABLE_SYNTAXES
from .archive import TIMEOUT_SECONDS
from .credentials import server_tls
from .inbox import CAPTURE_CLASSES, ULTRASOUND_CLASSES, Inbox, Status, UnfitError

# pynetdicom would otherwise log every message, with whatever a PACS says of its patients.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
# It knows no service for these, and would abort an association that brings one.
for _retired in (own for own in ULTRASOUND_CLASSES if own.is_retired):
    register_uid(_retired, _retired.keyword, StorageServiceClass)

MAX_ASSOCIATIONS = 16
PDU_BYTES = 2**20
_LOSSY = (
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    *uid.MPEGTransferSyntaxes,
)
_OWN_CLASSES = (uid.SegmentationStorage, uid.ComprehensiveSRStorage)
# Of those that a sender offers together, the first here is chosen, so none is asked to compress with loss.
_SYNTAXES = list(dict.fromkeys([uid.ExplicitVRLittleEndian, *sorted(READABLE_SYNTAXES, key=_LOSSY.count)]))
_COMMENT_LENGTH = 64


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """This side of a DICOM connection. The fields are the options of the same names."""

    ae_title: str
    host: str = "127.0.0.1"
    port: int | None = None
    allow: Sequence[str] = ()
    tls: bool = False

    def check_allowed(self) -> None:
        """Refuse an empty list of senders, which pynetdicom would take to mean anyone."""
        if not self.allow:
            raise UserError("--allow needs the AE titles that may send, as in --allow SCANNER1,PACS.")

    def entity(self) -> AE:
        """Return an application entity that waits for no peer for ever."""
        entity = AE(self.ae_title)
        entity.maximum_pdu_size, entity.maximum_associations = PDU_BYTES, MAX_ASSOCIATIONS
        entity.connection_timeout = entity.acse_timeout = TIMEOUT_SECONDS / 4
        entity.dimse_timeout = entity.network_timeout = TIMEOUT_SECONDS
        return entity


class Receiver:
    """Puts what peers store in an inbox, and tells them the truth about it.

    Args:
        inbox: Checks and keeps each object.
        on_stored: Gets the sender's AE title, and the name of each scan that is safely on disk.
        on_refused: Gets the sender's AE title, and why an object or the whole association was refused.
    """

    def __init__(
        self,
        inbox: Inbox,
        *,
        on_stored: Callable[[str, str], None] = lambda *_: None,
        on_refused: Callable[[str, UserError], None],
    ) -> None:
        self._inbox, self._on_stored, self._on_refused = inbox, on_stored, on_refused
        self._dropped_bytes: WeakKeyDictionary[Association, int] = WeakKeyDictionary()

    @property
    def handlers(self) -> list[Any]:
        """What an association needs in order to receive."""
        return [(evt.EVT_C_STORE, self._store), (evt.EVT_PDU_RECV, self._bound_memory)]

    @contextmanager
    def serving(self, own: Endpoint) -> Iterator[None]:
        """Accept associations from the allowed AE titles, in threads of their own, until the block ends."""
        own.check_allowed()
        entity = own.entity()
        entity.require_calling_aet, entity.require_called_aet = list(own.allow), True
        entity.add_supported_context(Verification)
        for sop_class in (*ULTRASOUND_CLASSES, *CAPTURE_CLASSES, *_OWN_CLASSES):
            entity.add_supported_context(sop_class, _SYNTAXES)
        handlers = [*self.handlers, (evt.EVT_CONN_OPEN, tune_socket), (evt.EVT_REJECTED, self._rejected)]
        tls = server_tls() if own.tls else None
        try:
            entity.start_server(
                (own.host, own.port or 0), block=False, ssl_context=tls, evt_handlers=handlers
            )
        except OSError as error:
            raise UserError(
                f"Nothing can listen on {own.host}:{own.port} ({error.strerror}). Check --host and --port."
            ) from error
        try:
            yield
        finally:
            entity.shutdown()

    def _store(self, event: Event) -> Dataset:
        answer, sender = Dataset(), event.assoc.remote["ae_title"]
        try:
            self._inbox.check_size(self._dropped_bytes.pop(event.assoc, 0))
            if name := self._inbox.put(event.encoded_dataset()):
                self._on_stored(sender, name)
            answer.Status = int(Status.SUCCESS)
        except UnfitError as error:
            self._on_refused(sender, error)
            comment = str(error).encode("ascii", "replace").decode().replace("\\", "/")
            answer.Status, answer.ErrorComment = int(error.status), comment[:_COMMENT_LENGTH]
        return answer

    def _bound_memory(self, event: Event) -> None:
        """An object arrives in memory. Once it is too large, it is only counted, to be refused at its end."""
        received = getattr(event.assoc.dimse.message, "data_set", None)
        if received and (received.tell() > self._inbox.max_bytes or event.assoc in self._dropped_bytes):
            self._dropped_bytes[event.assoc] = self._dropped_bytes.get(event.assoc, 0) + received.tell()
            received.seek(0)
            received.truncate()

    def _rejected(self, event: Event) -> None:
        peer, reason = event.assoc.requestor, event.assoc.acceptor.primitive
        self._on_refused(peer.ae_title, UserError(f"{getattr(reason, 'reason_str', '')}, at {peer.address}"))


def tune_socket(event: Event) -> None:
    """Send small replies at once, and give up on a peer that falls silent in the middle of a message."""
    with suppress(OSError):
        if connection := event.assoc.dul.socket and event.assoc.dul.socket.socket:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(TIMEOUT_SECONDS)
