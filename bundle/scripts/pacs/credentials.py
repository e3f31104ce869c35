"""Passwords, tokens and certificates, which come from the environment alone."""

import os
import socket
import ssl
from typing import Any

import requests

from ..errors import UserError

_CERTIFICATE, _KEY, _AUTHORITY = "SONOSWITCH_TLS_CERT", "SONOSWITCH_TLS_KEY", "SONOSWITCH_TLS_CA"


class _ServerContext(ssl.SSLContext):
    """pynetdicom would shake hands in the thread that accepts, where a silent peer holds up all others."""

    def wrap_socket(self, sock: socket.socket, *args: Any, **options: Any) -> ssl.SSLSocket:
        options["do_handshake_on_connect"] = False
        return super().wrap_socket(sock, *args, **options)


class _Session(requests.Session):
    """A wildcard needs no escape, and Debian's Orthanc would search for the escape itself."""

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        request.url = str(request.url).replace("%2A", "*")
        return super().prepare_request(request)


def server_tls() -> ssl.SSLContext:
    """Return the node's TLS settings. With an authority, each sender needs a certificate from it."""
    if not os.environ.get(_CERTIFICATE):
        raise UserError(f"--tls needs the node's certificate and key. Set {_CERTIFICATE} and {_KEY}.")
    context = _ServerContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED if os.environ.get(_AUTHORITY) else ssl.CERT_NONE
    return _with_files(context)


def client_tls() -> ssl.SSLContext:
    """Return settings that check a PACS's certificate, against the given authority or else the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not os.environ.get(_AUTHORITY):
        context.load_default_certs()
    return _with_files(context)


def web_session(*, is_secure: bool) -> requests.Session:
    """Return a session that goes to the address it is given, by no proxy and no redirection."""
    session, environment = _Session(), os.environ
    session.trust_env, session.max_redirects = False, 0
    if token := environment.get("SONOSWITCH_PACS_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UserError("SONOSWITCH_PACS_TOKEN must be one line of ASCII.")
        session.headers["Authorization"] = f"Bearer {token}"
    elif user := environment.get("SONOSWITCH_PACS_USER"):
        password = environment.get("SONOSWITCH_PACS_PASSWORD", "")
        session.auth = requests.auth.HTTPBasicAuth(user.encode(), password.encode())
    if is_secure:
        client_tls()  # It names a file that cannot be used.
        session.verify = environment.get(_AUTHORITY) or ssl.get_default_verify_paths().cafile or True
        if certificate := environment.get(_CERTIFICATE):
            session.cert = certificate, environment.get(_KEY) or certificate
    return session


def _with_files(context: ssl.SSLContext) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if certificate := os.environ.get(_CERTIFICATE):
            context.load_cert_chain(certificate, os.environ.get(_KEY) or None, password="")
        if authority := os.environ.get(_AUTHORITY):
            context.load_verify_locations(authority)
    except OSError as error:
        raise UserError(
            f"{_CERTIFICATE}, {_KEY} or {_AUTHORITY} names a file that cannot be used ({error.strerror}). "
            "Each must be PEM, and the key must have no passphrase."
        ) from error
    return context
