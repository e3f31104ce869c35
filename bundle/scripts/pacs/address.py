"""Opening the PACS that an address names."""

import re
from urllib.parse import unquote, urlsplit

from ..errors import UserError
from .archive import Archive
from .dicomweb import WebArchive
from .dimse import DimseArchive, Peer
from .inbox import Inbox
from .receiver import Endpoint

_AE_TITLE = r"(?=.*\S)[ -\[\]-~]{1,16}"
_FORMS = "dicom://AETITLE@host:port, dicoms:// for the same over TLS, or the http(s):// root of DICOMweb"


def open_archive(address: str | None, own: Endpoint, inbox: Inbox | None = None) -> Archive:
    """Return the PACS at an address, without connecting, or raise `UserError`.

    Args:
        address: The value of `--pacs`. No message repeats it, since it may hold a password by mistake.
        own: Who we are to a DICOM peer, and where C-MOVE finds us.
        inbox: Takes what is fetched.
    """
    try:
        parts = urlsplit(address or "")
        host, port, title = parts.hostname, parts.port, unquote(parts.username or "")
    except ValueError:
        raise UserError(f"--pacs needs {_FORMS}.") from None
    is_web = parts.scheme in ("http", "https")
    if parts.password is not None or (is_web and (title or parts.query)):
        raise UserError(
            "--pacs must hold no credentials. Set SONOSWITCH_PACS_USER and SONOSWITCH_PACS_PASSWORD, "
            "or SONOSWITCH_PACS_TOKEN."
        )
    if host and is_web:
        return WebArchive(parts.geturl().rstrip("/"), inbox)
    if host and port and parts.scheme in ("dicom", "dicoms") and re.fullmatch(_AE_TITLE, title):
        peer = Peer(title, host, port, is_secure=parts.scheme == "dicoms")
        return DimseArchive(parts.geturl().rstrip("/"), peer, own, inbox)
    raise UserError(f"--pacs needs {_FORMS}.")
