"""Who may reach the server.

MONAI Label answers every machine and every web page. This app holds patients' scans, so it puts
a guard before all routes, whichever command started the server.
"""

import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ...errors import InputError


class Guard:
    """ASGI middleware that refuses other machines, other origins, and borrowed host names.

    Args:
        network: let other machines in.
        names: host names to answer to, beside localhost and addresses. A page on any other name
            could point that name at this machine, and would then count as the same origin.
    """

    def __init__(self, app: ASGIApp, network: bool = False, names: Iterable[str] = ()) -> None:
        self.app, self.network = app, network
        own = [socket.gethostname()] if network else []
        self.names = {name.lower() for name in ("localhost", *own, *names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self.refusal(scope) if scope["type"] == "http" else None
        answer = JSONResponse({"detail": refusal}, 403) if refusal else self.app
        await answer(scope, receive, send)

    def refusal(self, scope: Scope) -> str | None:
        headers, peer = Headers(scope=scope), scope.get("client")
        if not (self.network or (peer and is_loopback(peer[0]))):
            return "This server answers its own machine only; start it with --conf network true."
        host = headers.get("host", "").lower()
        try:
            name, origin = urlsplit(f"//{host}").hostname, urlsplit(headers.get("origin", ""))
        except ValueError:
            return "The Host or Origin header is malformed."
        if name not in self.names and _address(name or "") is None:
            return "This server does not answer to that host name; list it in --names."
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        if ("origin" in headers and origin.netloc.lower() != host) or (foreign and not link):
            return "Pages from another origin are refused; open the viewer at /ohif/."
        return None


def protect(server: FastAPI, network: bool, names: Iterable[str]) -> None:
    """Guard a server that has begun to start, and pass on the errors that users can mend."""
    server.add_exception_handler(InputError, _explain)
    server.middleware_stack = Guard(server.build_middleware_stack(), network, names)


def is_loopback(host: str) -> bool:
    address = _address(host)
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _explain(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)
