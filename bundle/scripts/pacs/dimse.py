"""A PACS that speaks DICOM's own protocol: C-FIND, C-GET or C-MOVE, and C-STORE."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from pydicom import Dataset, uid
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from ..errors import UserError
from ..formats.dicom_pixels import READABLE_SYNTAXES
from .archive import (
    UNIQUE_KEYS,
    Archive,
    DeniedError,
    Instance,
    OutageError,
    RefusalError,
    TooManyError,
    check_stored,
)
from .credentials import client_tls
from .inbox import CAPTURE_CLASSES, ULTRASOUND_CLASSES, Inbox
from .receiver import PDU_BYTES, Endpoint, Receiver, tune_socket

_FIND, _MOVE, _GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))  # Study Root
_VERIFICATION = "1.2.840.10008.1.1"
_RESULT_CLASSES = (uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage, uid.SegmentationStorage)
_SCAN_CLASSES = (*ULTRASOUND_CLASSES[:2], *CAPTURE_CLASSES, *ULTRASOUND_CLASSES[2:])
_PLAIN_SYNTAXES: list[str | uid.UID] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_MAX_CONTEXTS = 128
_TRANSIENT = 2
_CUT_SHORT, _UNKNOWN_DESTINATION = (0xFE00, 0xA700), 0xA801


class Peer(NamedTuple):
    """Where a PACS listens."""

    ae_title: str
    host: str
    port: int
    is_secure: bool


class DimseArchive(Archive):
    """Keeps one association open: for fetching if it has an inbox, and else for storing.

    It fetches by C-GET or, if its own endpoint has a port, by C-MOVE to that port.
    """

    def __init__(self, address: str, peer: Peer, own: Endpoint, inbox: Inbox | None) -> None:
        self.address, self._peer, self._own = address, peer, own
        self._tls = (client_tls(), peer.host) if peer.is_secure else None
        self._refusals: list[UserError] = []
        self._receiver = inbox and Receiver(inbox, on_refused=lambda _, error: self._refusals.append(error))
        self._association: Association | None = None
        self._open = ExitStack()

    def find(self, level: str, **keys: str) -> list[Dataset]:
        replies = list(self._serving(_FIND, "C-FIND").send_c_find(_query(level, keys), _FIND))
        status, matches = _status(replies[-1][0]), [match for _, match in replies if match]
        if status in _CUT_SHORT:
            raise TooManyError(matches)
        if status:
            raise RefusalError(f"C-FIND ended with status 0x{status:04X}")
        return matches

    def fetch(self, instance: Instance) -> None:
        query = _query("IMAGE", dict(zip(UNIQUE_KEYS.values(), instance, strict=True)))
        self._refusals.clear()
        if self._own.port:
            replies = self._serving(_MOVE, "C-MOVE").send_c_move(query, self._own.ae_title, _MOVE)
        else:
            replies = self._serving(_GET, "C-GET. For C-MOVE, give --port").send_c_get(query, _GET)
        *_, (last, _) = replies
        for refusal in self._refusals:
            raise refusal
        status = _status(last)
        if status == _UNKNOWN_DESTINATION:
            raise DeniedError(
                f"{self.address} does not know where {self._own.ae_title} is. Register it there."
            )
        if status:
            hint = f". Is {self._own.ae_title} registered there, at this --host and --port?"
            raise RefusalError(
                f"the PACS answered with status 0x{status:04X}{hint if self._own.port else ''}"
            )

    def store(self, document: Dataset) -> None:
        association = self._connected()
        if not _accepts(association, document.SOPClassUID):
            raise RefusalError(f"it takes no {document.SOPClassUID.name}")
        try:
            answer = association.send_c_store(document)
        except RuntimeError as error:  # The association has ended in this very moment.
            raise OutageError("it broke off the connection") from error
        check_stored(_status(answer), answer.get("ErrorComment", ""))

    def close(self) -> None:
        self._association = None
        self._open.close()

    def _serving(self, model: str, service: str) -> Association:
        if not _accepts(association := self._connected(), model):
            raise DeniedError(f"{self.address} offers {self._own.ae_title} no {service}.")
        return association

    def _connected(self) -> Association:
        if self._association is None:
            if self._receiver and self._own.port:
                own = replace(self._own, allow=self._own.allow or [self._peer.ae_title])
                self._open.enter_context(self._receiver.serving(own))
            self._association = self._associate()
            self._open.callback(self._association.release)
        if not self._association.is_established:
            raise OutageError("it broke off the connection")
        return self._association

    def _associate(self) -> Association:
        title, host, port, _ = self._peer
        is_getting = self._receiver and not self._own.port
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, tune_socket),
            *(self._receiver.handlers if self._receiver else ()),
        ]
        try:
            association = self._own.entity().associate(
                host,
                port,
                [build_context(_VERIFICATION), *self._contexts()],
                title,
                max_pdu=PDU_BYTES,
                ext_neg=[build_role(kind, scp_role=True) for kind in _SCAN_CLASSES] if is_getting else None,
                tls_args=self._tls,
                evt_handlers=handlers,
            )
        except OSError as error:
            raise OutageError(f"it cannot be reached ({error.strerror})") from error
        if association.is_established:
            _keep_replies_for_requests(association)
            return association
        answer = association.acceptor.primitive
        if answer is None:
            raise OutageError("nothing answers there" + ", or TLS failed" * self._peer.is_secure)
        reason = answer.reason_str if association.is_rejected else "It offers none of the services"
        if answer.result == _TRANSIENT:
            raise OutageError(f"it is busy ({reason})")
        raise DeniedError(
            f"{self.address} rejects {self._own.ae_title} ({reason}). Check both AE titles there."
        )

    def _contexts(self) -> Iterable[PresentationContext]:
        if self._receiver is None:
            return (build_context(kind, _PLAIN_SYNTAXES) for kind in _RESULT_CLASSES)
        if self._own.port:
            return map(build_context, (_FIND, _MOVE))
        # With a context for each syntax, the PACS can hand over a scan as it has it. Rare classes come last.
        plain = (build_context(kind, _PLAIN_SYNTAXES) for kind in _SCAN_CLASSES)
        scans = (build_context(kind, syntax) for kind in _SCAN_CLASSES for syntax in READABLE_SYNTAXES)
        return islice(chain(map(build_context, (_FIND, _GET)), plain, scans), _MAX_CONTEXTS - 1)


def _keep_replies_for_requests(association: Association) -> None:
    """On a busy machine, pynetdicom's own thread may pause too late, and then takes a reply and drops it.

    Only that thread asks for a message without blocking, and a PACS starts no request of its own here.
    """
    dimse: Any = association.dimse
    get_message = dimse.get_msg
    dimse.get_msg = lambda block=False: get_message(block) if block else (None, None)


def _accepts(association: Association, sop_class: str) -> bool:
    return any(context.abstract_syntax == sop_class for context in association.accepted_contexts)


def _query(level: str, keys: dict[str, str]) -> Dataset:
    query = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, UNIQUE_KEYS[level]: "", **keys}.items():
        setattr(query, keyword, value)
    return query


def _status(answer: Dataset) -> int:
    if "Status" not in answer:
        raise OutageError("it broke off the connection, or did not answer in time")
    return answer.Status
