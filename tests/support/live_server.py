import contextlib
import socket
import threading
import uuid

import uvicorn

from graphmem.server.config import ServerConfig
from graphmem.server.http.app import create_app


@contextlib.contextmanager
def live_server(memory, **settings):
    """The application on a free port of loopback, in a thread. Gives its URL."""
    with listening(create_app(memory, ServerConfig(log_requests=False, **settings))) as url:
        yield url


class Switchboard:
    """Many applications behind one port, since a server takes a fifth of a second to stop."""

    def __init__(self):
        self.url, self._apps = None, {}

    async def __call__(self, scope, receive, send):
        _, name, path = scope["path"].split("/", 2)
        await self._apps[name](scope | {"path": f"/{path}"}, receive, send)

    @contextlib.contextmanager
    def serving(self, app):
        self._apps[name := uuid.uuid4().hex] = app
        try:
            yield f"{self.url}/{name}"
        finally:
            del self._apps[name]


@contextlib.contextmanager
def listening(app, **options):
    config = uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=5, **options)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
