import asyncio
import contextlib
import gzip
import json
import re
import socket
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import graphql
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from graphmem import InvalidInputError, Step, StoreError, StoreUnavailableError, aconnect, connect
from tests.support.chats import CAREFUL
from tests.support.surface import SCHEMA

pytestmark = pytest.mark.parametrize("config", ["sqlite"], indirect=True)


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which take no time."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=time.monotonic)
    monkeypatch.setattr("graphmem.client.connection.time", clock)
    return taken


@pytest.fixture(params=["sync", "async"])
def ask(request):
    """Makes one call on a new client."""

    async def awaited(url, call, **options):
        async with aconnect(url, **options) as remote:
            return await call(remote)

    def ask(url, call=lambda remote: remote.policies(), **options):
        is_sync = request.param == "sync"
        return call(connect(url, **options)) if is_sync else asyncio.run(awaited(url, call, **options))

    return ask


def answering(*responses):
    """These come first, and then the application's own."""
    left = list(responses)
    return lambda app: lambda scope, receive, send: (left.pop(0) if left else app)(scope, receive, send)


def losing_every_other_reply(app):
    asked = []

    async def ignore(message):
        pass

    async def proxy(scope, receive, send):
        asked.append(scope)
        await app(scope, receive, ignore if len(asked) % 2 else send)
        if len(asked) % 2:
            await Response("Bad gateway", 502)(scope, receive, send)

    return proxy


def test_a_write_whose_reply_was_lost_is_stored_once(mem, serve, pauses):
    remote = connect(serve(mem, losing_every_other_reply))
    remote.record_reward("s", "a", 1)
    remote.policy().record_steps([Step("s", "b"), Step("s", "c")])
    remote.policy().episode().record("s", "d")
    remote.policy().record_chat(CAREFUL, episode="chat", reward=1)
    lesson = remote.experience.write("intent", "lesson")
    remote.experience.feedback([lesson.id], 1)
    remote.experience.update_q("intent", 1)
    assert len(pauses) == 7
    assert [info.written for info in mem.list_policies()] == [7, 1]
    assert mem.experience.retrieve("intent")[0].uses == 2


def test_pauses_grow_and_honour_retry_after(mem, serve, pauses):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=20), usegmt=True)
    headers = [{}, {"Retry-After": "soon"}, {}, {"Retry-After": "7"}, {"Retry-After": soon}]
    assert connect(serve(mem, answering(*(Response("", 503, each) for each in headers)))).policies() == []
    assert pauses[0] <= pauses[1] <= pauses[2] < 1 and pauses[3] == 7 and 10 < pauses[4] <= 20


def test_a_retry_that_would_come_too_late_is_not_waited_for(mem, serve, pauses):
    url = serve(mem, answering(Response("", 429, {"Retry-After": "60"})))
    with pytest.raises(StoreUnavailableError, match="429"):
        connect(url).policies()
    assert pauses == []


def test_a_server_that_is_down_is_not_asked_again(config, ask, monkeypatch):
    monkeypatch.setattr("graphmem.client.exchange.Pause", lambda seconds: pytest.fail("It waited."))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(StoreUnavailableError, match="does not answer"):
            ask(f"http://127.0.0.1:{unheard.getsockname()[1]}")


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nServer: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_the_timeout_ends_a_call_whose_headers_or_body_keep_trickling_in(config, ask, start):
    has_ended = threading.Event()

    def trickle(listener):
        with listener.accept()[0] as peer, contextlib.suppress(OSError):
            peer.sendall(start)
            for _ in range(2000):
                if has_ended.wait(0.01):
                    break
                peer.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=[listener], daemon=True).start()
        with pytest.raises(StoreUnavailableError, match=r"Timeout after 0\.1 s"):
            ask(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.1, retries=0)
        has_ended.set()


def test_the_timeout_is_for_all_requests_of_a_call(mem, serve, ask, monkeypatch):
    asked = []

    def counting(app):
        return lambda *given: asked.append(1) or app(*given)

    clock = SimpleNamespace(monotonic=lambda: 40 * len(asked) + 1)  # Each request takes 40 s.
    monkeypatch.setattr("graphmem.client.exchange.time", clock)
    monkeypatch.setattr("graphmem.client.connection.time", clock)
    monkeypatch.setattr("graphmem.client.handle._PAGE_SIZE", 1)
    with pytest.raises(StoreUnavailableError, match="Timeout after 100 s"):
        ask(serve(mem, counting), lambda remote: remote.policy().steps_of(list("abcdef")), timeout=100)
    assert len(asked) == 3


def test_a_reply_that_a_proxy_compressed_is_read(mem, serve, ask):
    reply = Response(gzip.compress(b'{"data": {"policies": []}}'), headers={"Content-Encoding": "gzip"})
    assert ask(serve(mem, answering(reply))) == []


def test_tokens_decide_what_a_client_may_do_and_a_refusal_is_not_retried(mem, serve, pauses, monkeypatch):
    url = serve(mem, token="write", read_token="read")
    with pytest.raises(StoreError, match="GRAPHMEM_TOKEN") as raised:
        connect(url, "wrong").policies()
    assert raised.value.code == "UNAUTHENTICATED"
    with pytest.raises(StoreError, match="can query, but not"):
        connect(url, "read").record_reward("s", "a", 1)
    monkeypatch.setenv("GRAPHMEM_URL", f"{url}/graphql")
    monkeypatch.setenv("GRAPHMEM_TOKEN", "write\n")
    assert (connect().may_write(), connect(token="read").may_write(), pauses) == (True, False, [])


@pytest.mark.parametrize(
    "response",
    [Response("<html>"), JSONResponse({"errors": ["no"]}, 404), Response("", 301, {"Location": "/x"})],
)
def test_another_kind_of_server_is_named_as_such(mem, serve, response):
    with pytest.raises(StoreError, match=f"does not answer as graphmem does .HTTP {response.status_code}"):
        connect(serve(mem, answering(response))).policies()


def test_a_server_of_another_version_is_named_with_the_call_that_it_lacks(mem, serve):
    schema = graphql.build_schema(re.sub(r"\b(advise\()", r"no_\1", SCHEMA.read_text()))

    def older(app):
        async def respond(scope, receive, send):
            body = await Request(scope, receive).body()
            errors = graphql.validate(schema, graphql.parse(json.loads(body)["query"]))
            listed = [{"message": each.message, "extensions": {"code": "INVALID_QUERY"}} for each in errors]

            async def again():
                return {"type": "http.request", "body": body}

            await (JSONResponse({"errors": listed}) if errors else app)(scope, again, send)

        return respond

    policy = connect(serve(mem, older)).policy()
    with pytest.raises(StoreError, match=r"another version .*: advise\. Upgrade the server"):
        policy.advise(CAREFUL, episode="e")


@pytest.mark.parametrize(
    ("field", "value"),
    [("url", "memory:8000"), ("url", "http://me:secret@memory"), ("token", "a secret\n."), ("timeout", 0)],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(config, field, value):
    with pytest.raises(InvalidInputError, match=field) as raised:
        connect(**{"url": "http://127.0.0.1:1", field: value})
    assert "secret" not in str(raised.value)
