"""A PACS that speaks DICOMweb: QIDO, WADO and STOW."""

import io
import ssl
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import pydicom
import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.errors import InvalidDicomError

from .archive import (
    TIMEOUT_SECONDS,
    UNIQUE_KEYS,
    Archive,
    DeniedError,
    Instance,
    OutageError,
    RefusalError,
    TooManyError,
    check_stored,
)
from .credentials import web_session
from .inbox import Inbox

_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_UNAUTHORIZED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_NO_SERVICE = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_FAILED_SOP_SEQUENCE, _PROCESSING_FAILURE = "00081198", 0x0110


class WebArchive(Archive):
    """The services under one root URL."""

    def __init__(self, address: str, inbox: Inbox | None) -> None:
        self.address, self._inbox = address, inbox
        self._session = web_session(is_secure=address.startswith("https"))
        self._session.headers["Accept"] = "application/dicom+json"
        self._client = DICOMwebClient(
            address, self._session, callback=self._keep_reply, permissive_uid=True, timeout=TIMEOUT_SECONDS
        )
        self._client.set_http_retry_params(retry=False)

    def find(self, level: str, **keys: str) -> list[Dataset]:
        """The server sets the length of a page: Orthanc would take a limit for that of the whole list."""
        parents = [keys.pop(key) for key in UNIQUE_KEYS.values() if key in keys]
        client, filters = self._client, {key: value for key, value in keys.items() if value}
        searches: list[Any] = [
            client.search_for_studies,
            client.search_for_series,
            client.search_for_instances,
        ]
        search = partial(searches[len(parents)], *parents, fields=list(keys), search_filters=filters)
        matches: dict[str, Dataset] = {}
        offset = 0
        with self._explained(denying=_NO_SERVICE if level == "STUDY" else ()):
            while page := list(map(Dataset.from_json, search(offset=offset))):
                found = {match.get(UNIQUE_KEYS[level], ""): match for match in page}
                if found.keys() <= matches.keys():  # This server knows no offset.
                    if "additional" in self._reply.headers.get("Warning", ""):
                        raise TooManyError(list(matches.values()))
                    break
                matches, offset = matches | found, offset + len(page)
        return list(matches.values())

    def fetch(self, instance: Instance) -> None:
        with self._explained():
            pydicom.dcmwrite(content := io.BytesIO(), self._client.retrieve_instance(*instance))
        if self._inbox:
            self._inbox.put(content.getvalue())

    def store(self, document: Dataset) -> None:
        with self._explained(denying=_NO_SERVICE):
            try:
                self._client.store_instances([document])
            except requests.HTTPError:
                _check_failures(self._reply)
                raise
            _check_failures(self._reply)
        if "html" in self._reply.headers.get("Content-Type", ""):  # Such as a proxy's page for signing in.
            raise DeniedError(f"{self.address} answers with a web page. Check that it is DICOMweb's root.")

    def close(self) -> None:
        self._session.close()

    def _keep_reply(self, reply: requests.Response, **_: object) -> None:
        """The client hands on neither a reply's warnings nor, with every content type, its failures."""
        self._reply = reply

    @contextmanager
    def _explained(self, *, denying: Collection[int] = ()) -> Iterator[None]:
        """No message repeats a library's, which would hold the URL with its query."""
        try:
            yield
        except requests.HTTPError as error:
            status = self._reply.status_code
            if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _BUSY:
                raise OutageError(f"it answers HTTP {status}") from error
            if status in _UNAUTHORIZED:
                raise DeniedError(
                    f"{self.address} answers HTTP {status}. Check SONOSWITCH_PACS_USER and "
                    "SONOSWITCH_PACS_PASSWORD, or SONOSWITCH_PACS_TOKEN."
                ) from error
            if status in denying:
                raise DeniedError(f"{self.address} answers HTTP {status}. Is it DICOMweb's root?") from error
            raise RefusalError(f"HTTP {status}") from error
        except (requests.TooManyRedirects, requests.JSONDecodeError) as error:
            raise DeniedError(f"{self.address} redirects, or is not DICOMweb. Give its own root.") from error
        except requests.RequestException as error:
            if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in _chain(error)):
                raise DeniedError(
                    f"The certificate of {self.address} is not trusted. Check SONOSWITCH_TLS_CA."
                ) from error
            raise OutageError(f"the connection failed ({type(error).__name__})") from error
        except (ValueError, TypeError, LookupError, AttributeError, EOFError, InvalidDicomError) as error:
            raise RefusalError("its reply is not what DICOMweb's root would give") from error


def _check_failures(reply: requests.Response) -> None:
    """STOW lists what it did not store, even under a status of success (PS3.18 10.5.3)."""
    kind = reply.headers.get("Content-Type", "")
    if "xml" in kind and _FAILED_SOP_SEQUENCE in reply.text:  # We asked for JSON.
        check_stored(_PROCESSING_FAILURE)
    if "json" in kind and reply.content and (failures := reply.json().get(_FAILED_SOP_SEQUENCE)):
        for failure in Dataset.from_json({_FAILED_SOP_SEQUENCE: failures}).FailedSOPSequence:
            check_stored(failure.get("FailureReason") or _PROCESSING_FAILURE)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
