"""Letting in only the page that was opened at the secret address."""

import re
import secrets
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 32 * 2**20

_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serves an app under `/<token>/`.

    The token is in the path, since a browser would send a cookie to every other port of the machine too.

    Args:
        app: What is served.
        token: The secret.
        hosts: The names to answer to. Any other may be a stranger's name for this machine.
    """

    def __init__(self, app: ASGIApp, *, token: str, hosts: Collection[str]) -> None:
        self._app, self._prefix, self._hosts = app, f"/{token}", hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._refusal(scope) or self._app
        await app({**scope, "root_path": self._prefix}, receive, send_guarded)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers, start = Headers(scope=scope), scope["path"][: len(self._prefix) + 1]
        host = headers.get("host", "")
        origin, site = f"{scope['scheme']}://{host}", headers.get("sec-fetch-site", "none")
        is_own = site in ("same-origin", "none") or headers.get("sec-fetch-dest") == "document"
        is_own &= headers.get("origin", origin) == origin
        is_own &= re.sub(r":\d+$", "", host).strip("[]").lower() in self._hosts
        if not (
            is_own and secrets.compare_digest(start.encode(errors="replace"), f"{self._prefix}/".encode())
        ):
            return PlainTextResponse("Open the address that `sonoswitch studio` printed.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return PlainTextResponse(f"A request states its length, up to {MAX_REQUEST_BYTES} bytes.", 413)
        return None
