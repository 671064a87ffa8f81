"""Lets in the operator, and keeps out other websites that are open in the same browser."""

from base64 import b64decode
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache, private",
}


def _offered_token(authorization: str) -> bytes:
    """Programs send it as a bearer token, and browsers as the password of any user."""
    scheme, _, offered = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return b64decode(offered).partition(b":")[2].strip()
        if scheme.lower() == "bearer":
            return offered.strip().encode()
    return b""


def _names_this_machine(host: str) -> bool:
    """Any other name could be a website's own, pointed here by its DNS."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name) is not None
    except ValueError:
        return False


def _is_from_another_site(request: web.Request) -> bool:
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    if site == "same-origin":  # behind a proxy, Origin and Host can differ
        return False
    if origin is not None:
        return origin.partition("://")[2] != request.host
    is_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    return site not in (None, "none") and not is_link


def guard(token: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if _is_from_another_site(request):
            raise web.HTTPForbidden(text="requests from other websites are refused\n")
        if token is None:
            if not _names_this_machine(request.host):
                raise web.HTTPForbidden(text="use localhost or an IP address as the host\n")
        elif not compare_digest(
            _offered_token(request.headers.get("Authorization", "")), token.encode()
        ):
            raise web.HTTPUnauthorized(
                text="send Authorization: Bearer TOKEN, or give the token as the password\n",
                headers=[
                    ("WWW-Authenticate", 'Basic realm="irwatch"'),
                    ("WWW-Authenticate", "Bearer"),
                ],
            )
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
