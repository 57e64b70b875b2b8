"""A `graphmem serve` process of our own on loopback, and connections to it."""

import argparse
import contextlib
import http.client
import json
import multiprocessing
import multiprocessing.connection
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import graphmem
from graphmem.server.config import ServerConfig
from tests.support.embedders import WordEmbedder
from tests.support.stores import environment, fresh_config, fresh_database

PATIENCE = 120


class GraphQLError(Exception):
    pass


class Connection:
    def __init__(self, port, token=None):
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.http.close()

    def get(self, path):
        self.http.request("GET", path)
        reply = self.http.getresponse()
        return reply.status, reply.read().decode()

    def post(self, path, body, headers):
        """A server may answer before it has read a body that is too large."""
        with contextlib.suppress(ConnectionError):
            self.http.request("POST", path, body, headers)
        reply = self.http.getresponse()
        return reply.status, reply.read()

    def __call__(self, query, /, **variables):
        """The value of the query's one root field."""
        body = json.dumps({"query": query, "variables": variables}).encode()
        self.http.request(
            "POST", "/graphql", body, {"Content-Type": "application/json"} | self._authorization
        )
        reply = json.loads(self.http.getresponse().read())
        if "errors" in reply:
            raise GraphQLError(reply["errors"][0]["extensions"]["code"], reply["errors"][0]["message"])
        (value,) = reply["data"].values()
        return value


class Server:
    """`with Server(config, "--workers", "2") as server:` waits until it is ready, and stops it afterwards."""

    def __init__(self, config, *flags, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GRAPHMEM_")}
        self._environment = inherited | environment(config) | variables
        self._config = config
        self._arguments = ["serve", "--port", "0", *flags]

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
            self._log.touch()
            self.process = self._launch()
            stack.callback(self.stop)
            self.port = int(self._wait_for(lambda: re.search(r"127\.0\.0\.1:(\d+)/", self.log))[1])
            with self.connect() as connection:
                self._wait_for(lambda: connection.get("/readyz")[0] == 200)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    @property
    def log(self):
        return self._log.read_text()

    def connect(self, token=None):
        return Connection(self.port, token)

    def megabytes(self, figure):
        """One of Linux's figures of the process: `VmRSS` for its memory now, or `VmHWM` for its peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{figure}:\s*(\d+)", status)[1]) // 1024

    def stop(self):
        """SIGTERM. Gives the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def _launch(self):
        command = [Path(sys.executable).with_name("graphmem"), *self._arguments]
        with self._log.open("ab") as log:
            return subprocess.Popen(command, env=self._environment, stderr=log)

    def _wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{self.log}")
            time.sleep(0.02)
        return result


_forking = multiprocessing.get_context("forkserver")
# A start polls all other processes, and a status that two threads read at once becomes 255.
_polling = threading.Lock()
# What a process would otherwise import at its first use, and be killed meanwhile.
_LOADED_LATE = (
    *("server.http.runner", "api.backups", "store.sqlite.backups", "advice.chat_advice"),
    *("episodes.traces", "analysis.runner", "models.chats.trait_index"),
    *("lessons.learner", "hooks.command", "hooks.recorder", "files.importer"),
)


class ForkedServer(Server):
    """For starting it many times: forked from a process that has done its imports, and with no model."""

    def _launch(self):
        return forked(_serve, self._config, self._log)


def forked(target, *arguments):
    _forking.set_forkserver_preload([__name__, *(f"graphmem.{name}" for name in _LOADED_LATE)])
    process = _Forked(daemon=True, target=target, args=arguments)
    with _polling:
        process.start()
    return process


class _Forked(_forking.Process):
    def poll(self):
        with _polling:
            return self.exitcode

    def wait(self, timeout):
        if self.poll() is None:
            multiprocessing.connection.wait([self.sentinel], timeout)
        return self.poll()


def _serve(config, log):
    from graphmem.server.http.runner import serve_memory

    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    with graphmem.AgentMemory(config, WordEmbedder()) as memory:
        serve_memory(memory, ServerConfig(port=0), lambda url: print(f"{url}/", file=sys.stderr, flush=True))


@contextlib.contextmanager
def toy_model(dimension=128):
    """Have whatever loads a model by its name get a toy embedder."""
    with contextlib.ExitStack() as patches:
        for module in ("replica.embedder", "api.upkeep.doctor"):
            patches.enter_context(
                mock.patch(f"graphmem.{module}.load_model", lambda _: WordEmbedder(dimension))
            )
        yield


def parser(description, *, arango=True):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="The short form, which CI runs.")
    options.add_argument("--seed", type=int, default=0)
    if arango:
        options.add_argument(
            "--arango-url",
            help="Use a temporary database on this server, with GRAPHMEM_ARANGO_USERNAME and _PASSWORD.",
        )
    return options


@contextlib.contextmanager
def empty_store(arango_url):
    if arango_url:
        login = os.getenv("GRAPHMEM_ARANGO_USERNAME", "root"), os.getenv("GRAPHMEM_ARANGO_PASSWORD", "")
        with fresh_database(arango_url, *login) as config:
            yield config
    else:
        with tempfile.TemporaryDirectory() as folder, fresh_config("sqlite", Path(folder)) as config:
            yield config


def finish(figures, failures):
    print(json.dumps({**figures, "failures": failures}, indent=2))
    sys.exit(1 if failures else 0)
