"""An ArangoDB stand-in of a test's own, for what must not be done to a real server: faults, and restarts."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.support.stores import fresh_database

FOLDER = os.environ.get("GRAPHMEM_TEST_ARANGO_STANDIN")


class StandIn:
    """A stand-in's process, as in `with StandIn("--cluster") as server:`. With none, the test is skipped."""

    def __init__(self, *flags, password="", port=0):
        self.password, self.port = password, port
        self._flags = [*flags, "--root-password", password] if password else list(flags)

    def __enter__(self):
        if not FOLDER:
            pytest.skip("GRAPHMEM_TEST_ARANGO_STANDIN names no stand-in")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        """Start it with no data, on the port that it had before."""
        command = [sys.executable, Path(FOLDER) / "serve", "--port", str(self.port), *self._flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    @contextlib.contextmanager
    def database(self):
        """The `MemoryConfig` of an empty store."""
        with fresh_database(self.url, password=self.password) as config:
            try:
                yield config
            finally:
                self.reset()

    def arm(self, **faults):
        """Have the next requests fail, as in `arm(conflict=2)`."""
        self._control("POST", "faults", faults)

    def reset(self):
        """Clear the faults and the counts of requests, and keep the data."""
        self._control("POST", "reset")

    def state(self):
        return self._control("GET", "state")

    def requests_for(self, call):
        """How many requests the server gets during `call()`."""
        before = self.state()["requests"]
        call()
        return self.state()["requests"] - before

    def _control(self, method, name, body=None):
        reply = requests.request(method, f"{self.url}/_standin/{name}", json=body, timeout=60)
        reply.raise_for_status()
        return reply.json()
