"""Serving the studio: on loopback, or to other machines over TLS."""

import ipaddress
import logging
import secrets
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from ..errors import UserError
from .guard import Guard

logger = logging.getLogger(__name__)

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True, kw_only=True)
class Server:
    """The options of the same names."""

    host: str = _LOOPBACK[0]
    port: int = 0
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def bind(self) -> socket.socket:
        """Return the listening socket, or raise `UserError` if that is not safe or not possible."""
        try:
            family, *_, place = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)[0]
            address = ipaddress.ip_address(place[0])
            if address.is_unspecified:
                raise UserError(f"--host {self.host} is no name to open. Give the one on the certificate.")
            if not (address.is_loopback or self.tls_cert):
                raise UserError("Serving other machines needs TLS. Give --tls_cert and --tls_key.")
            self._check_certificate()
            return socket.create_server(place, family=family)
        except OSError as error:
            raise UserError(f"{self.host}:{self.port} cannot be served: {error.strerror}.") from error

    def serve(self, app: ASGIApp, listener: socket.socket) -> None:
        """Print the secret address, and answer until the process is interrupted."""
        token, hosts = secrets.token_urlsafe(24), _LOOPBACK if self.host in _LOOPBACK else [self.host.lower()]
        config = uvicorn.Config(
            Guard(app, token=token, hosts=hosts),
            ssl_certfile=self.tls_cert,
            ssl_keyfile=self.tls_key,
            log_config=None,
            access_log=False,  # It would hold the token.
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        scheme, host = (
            "https" if self.tls_cert else "http",
            f"[{self.host}]" if ":" in self.host else self.host,
        )
        address = f"{scheme}://{host}:{listener.getsockname()[1]}/{token}/"
        logger.info("Open %s\nWhoever has that address sees the scans. Ctrl-C ends the studio.", address)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        uvicorn.Server(config).run([listener])

    def _check_certificate(self) -> None:
        if self.tls_cert or self.tls_key:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert or "", self.tls_key)
            except OSError as error:
                raise UserError(
                    "--tls_cert and --tls_key must be a certificate and its key, as PEM."
                ) from error
