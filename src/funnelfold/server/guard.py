"""Whom the service answers: its own names, its own pages, and holders of its token."""

import hmac
import socket
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from funnelfold.formats.files import MEGABYTE
from funnelfold.server.settings import Settings, as_address, is_loopback

COOKIE = "funnelfold"
LOGIN, LOGIN_BYTES = "/login", 4096
OPEN_TO_ALL = LOGIN, "/static/server.css", "/static/icon.svg"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


def cookie_for(token: str) -> str:
    """So that the browser never stores the token itself."""
    return hmac.new(token.encode(errors="replace"), COOKIE.encode(), "sha256").hexdigest()


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


@dataclass
class Guard:
    app: ASGIApp
    settings: Settings

    def _is_our_name(self, header: str) -> bool:
        """Another site can point a name of its own at our address, but cannot be served from an address."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if is_loopback(name) or name in map(str.lower, (self.settings.host, *self.settings.names)):
            return True
        return not is_loopback(self.settings.host) and (
            bool(as_address(name)) or name == socket.gethostname().lower()
        )

    def _is_from_elsewhere(self, request: Request) -> bool:
        """A link from anywhere may be followed; nothing else may cross from another site or port."""
        headers = request.headers
        if "origin" in headers and headers["origin"].partition("://")[2].lower() != headers["host"].lower():
            return True
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link

    def _is_admitted(self, request: Request) -> bool:
        if (token := self.settings.token) is None or request.scope["path"] in OPEN_TO_ALL:
            return True
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and same_secret(bearer, token)
        return has_token or same_secret(request.cookies.get(COOKIE, ""), cookie_for(token))

    def _refusal(self, request: Request) -> Response | None:
        path, megabytes = request.scope["path"], self.settings.limits.upload_megabytes
        if not self._is_our_name(request.headers.get("host", "")):
            return refusal(400, "The server is not known by that name; --allow-host adds one.")
        if self._is_from_elsewhere(request):
            return refusal(403, "Requests from other sites are refused.")
        if not self._is_admitted(request):
            if request.method == "GET" and not path.startswith("/api/"):
                return RedirectResponse(f"{LOGIN}?{urlencode({'next': path})}", 303)
            return refusal(
                401, "Send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
            )
        size = request.headers.get("content-length", "")
        if size.isdecimal() and int(size) > megabytes * MEGABYTE:
            return refusal(413, f"The request is over the limit of {megabytes} MB.")
        if request.method == "POST" and size != "0" and "json" in request.headers.get("content-type", ""):
            return refusal(415, "Send the fields as a form, as `curl -F` does. The answers are JSON.")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            largest = (
                LOGIN_BYTES if scope["path"] == LOGIN else self.settings.limits.upload_megabytes * MEGABYTE
            )
            answer = self._refusal(Request(scope)) or RequestBodyLimitMiddleware(self.app, largest)
            await answer(scope, receive, send_with_headers)
