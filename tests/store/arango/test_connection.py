"""Servers that are away, slow, encrypted, or something else altogether. Each is this test's own."""

import contextlib
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from graphmem import (
    AgentMemory,
    ArangoConfig,
    InvalidInputError,
    MemoryConfig,
    StoreError,
    StoreUnavailableError,
)
from graphmem.store import open_store
from graphmem.store.arango import server
from tests.support.embedders import WordEmbedder
from tests.support.standin import StandIn

PASSWORD = "correct horse"


@pytest.fixture(autouse=True)
def short_outages(monkeypatch):
    monkeypatch.setattr(server, "OUTAGE_SECONDS", 0.2)


@pytest.fixture
def silent_socket():
    """Refuses connections until it is told to listen, and never answers."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


@contextlib.contextmanager
def answering(status, content_type, tls=None, trickle=0):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(trickle))
            self.end_headers()
            with contextlib.suppress(OSError):
                for _ in range(trickle):
                    self.wfile.write(b" ")
                    time.sleep(0.05)

    with HTTPServer(("127.0.0.1", 0), Handler) as web:
        if tls:
            web.socket = tls.wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{web.server_port}"
        finally:
            web.shutdown()


def url_of(bound):
    return f"http://127.0.0.1:{bound.getsockname()[1]}"


def failure_to_open(url, kind, timeout=30, **settings):
    with pytest.raises(kind) as caught:
        open_store(MemoryConfig(arango=ArangoConfig(url=url, password=PASSWORD, **settings), timeout=timeout))
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_an_unreachable_server_is_named(silent_socket):
    message = failure_to_open(url_of(silent_socket), StoreUnavailableError)
    assert url_of(silent_socket) in message and "refused" in message


def test_a_server_that_never_answers_hangs_no_call(silent_socket):
    silent_socket.listen()
    assert "no answer within 0.3 s" in failure_to_open(
        url_of(silent_socket), StoreUnavailableError, timeout=0.3
    )


def test_nor_does_a_reply_that_trickles_in():
    with answering(200, "application/json", trickle=10**6) as url:
        failure_to_open(url, StoreUnavailableError, timeout=0.3)


def test_another_kind_of_server_is_noticed():
    with answering(200, "text/html") as url:
        assert "does not answer like ArangoDB" in failure_to_open(url, StoreError)


def test_a_wrong_password_is_named_as_the_cause():
    with StandIn(password="another") as standin:
        assert "GRAPHMEM_ARANGO_PASSWORD" in failure_to_open(standin.url, StoreError)
        assert standin.state()["requests"] == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_certificate_is_trusted_only_through_the_ca_file(tmp_path):
    certificate, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with answering(401, "text/plain", tls) as url:
        assert "GRAPHMEM_ARANGO_CA_FILE" in failure_to_open(url, StoreError)
        assert "refused the login" in failure_to_open(url, StoreError, ca_file=certificate)
        assert "ca_file" in failure_to_open(url, InvalidInputError, ca_file=tmp_path / "missing.pem")
        assert "ca_file" in failure_to_open(url, InvalidInputError, ca_file=key)


def test_a_dead_coordinator_is_passed_over(standin, standin_config, silent_socket, monkeypatch):
    monkeypatch.setattr(server.random, "shuffle", lambda urls: None)
    arango = replace(standin_config.arango, url=f"{url_of(silent_socket)}, {standin.url}")
    with AgentMemory(replace(standin_config, arango=arango), WordEmbedder(16)) as mem:
        mem.record_reward("here", "go", 1)
        assert mem.policy().best_action("here").action == "go"


def test_the_memory_recovers_when_the_server_comes_back_even_empty(standin, standin_mem, caplog):
    standin_mem.record_reward("the old room", "stay", 1)
    assert standin_mem.policy().best_action("the old room").action == "stay"
    standin.stop()
    try:
        with pytest.raises(StoreUnavailableError):
            standin_mem.policy().best_action("the old room")
    finally:
        standin.start()
    standin_mem.record_reward("the new room", "go", 1)
    assert [advice.action for advice in standin_mem.policy().rank_actions("the old room")] == ["go"]
    assert "is gone" in caplog.text


def test_the_embedded_store_does_not_load_the_driver(tmp_path):
    script = """
import sys, graphmem
graphmem.AgentMemory(graphmem.MemoryConfig(path="a.db"))
print("arango" in sys.modules)"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stdout == b"False\n"
    )
