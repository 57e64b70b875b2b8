import contextlib
import socket
import threading

import uvicorn

from graphmem.server.config import ServerConfig
from graphmem.server.http.app import create_app


@contextlib.contextmanager
def live_server(memory, **settings):
    """The application on a free port of loopback, in a thread. Gives its URL."""
    app = create_app(memory, ServerConfig(log_requests=False, **settings))
    server = uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
