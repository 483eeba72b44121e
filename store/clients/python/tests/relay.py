"""A TCP relay in front of the service, which loses answers when it is told to."""

import selectors
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from service import Service


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, service: Service) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.service = service
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.lost = 0
        self._steps: dict[bytes, Callable[[], None]] = {}
        self._loss: tuple[bytes, Callable[[], None]] | None = None

    def lose_answer(self, marker: bytes = b"", then: Callable[[], None] = lambda: None) -> None:
        """Cut the next answer that has the marker, just before it. By then the service has committed the request."""
        self._loss = (marker, then)

    def on_answer(self, marker: bytes, step: Callable[[], None]) -> None:
        """Run a step before the next answer that has the marker is passed on."""
        self._steps[marker] = step

    def cut(self, answer: bytes) -> bytes | None:
        """Return the part of an answer that gets through, if it is to be lost."""
        for seen in [marker for marker in self._steps if marker in answer]:
            self._steps.pop(seen)()
        if self._loss is None or self._loss[0] not in answer:
            return None
        (marker, then), self._loss = self._loss, None
        self.lost += 1
        then()
        return answer[: answer.index(marker)]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        port = int(self.server.service.url.rpartition(":")[2])
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as upstream:
            for end in (upstream, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay(upstream)

    def _relay(self, upstream: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.request, selectors.EVENT_READ, upstream)
            selector.register(upstream, selectors.EVENT_READ, self.request)
            while True:
                for key, _ in selector.select():
                    data = key.fileobj.recv(1 << 20)
                    part = self.server.cut(data) if data and key.fileobj is upstream else None
                    key.data.sendall(data if part is None else part)
                    if not data or part is not None:
                        return
