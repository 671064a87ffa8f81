"""The HTTP server: /metrics and /healthz."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hmac import compare_digest
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from pipeline.addresses import Address, listen_error

MAX_CONNECTIONS = 64


@contextmanager
def serving(
    address: Address,
    token: str | None,
    registry: CollectorRegistry,
    health: Callable[[], Mapping[str, object]],
) -> Iterator[None]:
    def respond(path: str, authorization: str) -> tuple[HTTPStatus, str, bytes]:
        scheme, _, offered = authorization.partition(" ")
        if token and not (
            scheme.lower() == "bearer" and compare_digest(offered.strip().encode(), token.encode())
        ):
            return HTTPStatus.UNAUTHORIZED, "text/plain", b"send Authorization: Bearer TOKEN\n"
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(registry)
        if path == "/healthz":
            report = health()
            status = HTTPStatus.OK if report["healthy"] else HTTPStatus.SERVICE_UNAVAILABLE
            return status, "application/json", json.dumps(report).encode()
        status = HTTPStatus.OK if path == "/" else HTTPStatus.NOT_FOUND
        return status, "text/plain", b"irwatch serves /metrics and /healthz\n"

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            authorization = self.headers.get("Authorization", "")
            status, content_type, body = respond(self.path.partition("?")[0], authorization)
            self.send_response(status)
            if status == HTTPStatus.UNAUTHORIZED:
                self.send_header("WWW-Authenticate", "Bearer")
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes are not news."""

    # Not HTTPServer, which asks DNS for its own name when it binds.
    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if address.ipv6 else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        request_queue_size = MAX_CONNECTIONS
        places = threading.Semaphore(MAX_CONNECTIONS)

        def verify_request(self, request: object, client_address: object) -> bool:
            return self.places.acquire(blocking=False)

        def finish_request(self, request: Any, client_address: Any) -> None:
            try:
                super().finish_request(request, client_address)
            finally:
                self.places.release()

    try:
        server = Server((address.host, address.port), Handler)
    except OSError as error:
        raise listen_error(address, "--http", error.errno, error.strerror) from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="http", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
