"""The optional language model that words lessons: a function, or an OpenAI-compatible endpoint."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from graphmem import checks
from graphmem.config import is_server_url, read_variables
from graphmem.errors import InvalidInputError

Messages = list[dict[str, str]]
Writer = Callable[[Messages], str]

_MOST_BYTES = 2**20
_TICK = 0.2

_log = logging.getLogger("graphmem")


@dataclass(frozen=True)
class EndpointWriter:
    """A writer behind OpenAI's chat completions API. `url` is its base, such as `http://127.0.0.1:11434/v1`."""

    url: str
    model: str | None = None
    key: str | None = field(default=None, repr=False)
    timeout: float = 300.0

    def __post_init__(self) -> None:
        # Neither is quoted, since either may hold a secret.
        if not (isinstance(self.url, str) and is_server_url(self.url)) or "@" in self.url:
            raise InvalidInputError(
                "The writer's url must be an address such as http://127.0.0.1:11434/v1, with no login in it.",
                field="url",
            )
        if self.key is not None and not (
            isinstance(self.key, str) and self.key.isascii() and self.key.isprintable()
        ):
            raise InvalidInputError("The writer's key must be a text in printable ASCII.", field="key")
        checks.optional_name("model", self.model)
        checks.number("timeout", self.timeout, 0.001, 86400)

    def __call__(self, messages: Messages) -> str:
        import httpx  # It would slow every start.

        url = f"{self.url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        request: dict[str, Any] = {"messages": messages} | ({"model": self.model} if self.model else {})
        headers, body = {"Authorization": f"Bearer {self.key}"} if self.key else {}, bytearray()
        with httpx.stream("POST", url, json=request, headers=headers, timeout=self.timeout) as response:
            if not response.is_success:
                raise ConnectionError(f"its endpoint answered {response.status_code}")
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > _MOST_BYTES:
                    raise ConnectionError("its endpoint's answer does not end")
        return str(json.loads(body)["choices"][0]["message"]["content"] or "")


def checked_writer(writer: object) -> Writer | None:
    """The writer that an argument names, or else the one that `GRAPHMEM_WRITER_URL` does, if any."""
    if writer is None and not os.environ.get("GRAPHMEM_WRITER_URL"):
        return None
    if writer is None or isinstance(writer, str):
        named = read_variables("GRAPHMEM_WRITER_", dict.fromkeys(("url", "model", "key"), str.strip))
        return EndpointWriter(
            named["url"] if writer is None else writer, named.get("model"), named.get("key")
        )
    if not callable(writer):
        raise checks.invalid("writer", "a function from messages to a text, or an endpoint's URL", writer)
    return writer


class Scribe:
    """Asks a writer during one `learn`. Once that fails or is too slow, it `is_down` and is left alone.

    `on_wait` is called while it waits, and may raise to stop that.
    """

    def __init__(self, writer: Writer, timeout: float, on_wait: Callable[[], None]) -> None:
        self._writer, self._timeout, self._on_wait = writer, timeout, on_wait
        self.is_down = False

    def ask(self, messages: Messages) -> str | None:
        """The writer's answer, which may be nonsense, or `None` if it gave none."""
        if self.is_down:
            return None
        answer, deadline = Future[object](), time.monotonic() + self._timeout
        # A function that hangs cannot be stopped, so it gets a thread that keeps no process from ending.
        threading.Thread(
            target=self._call, args=(messages, answer), name="graphmem-writer", daemon=True
        ).start()
        while not wait([answer], min(_TICK, self._timeout)).done and time.monotonic() < deadline:
            self._on_wait()
        if answer.done() and answer.exception() is None:
            return text if isinstance(text := answer.result(), str) else ""
        self.is_down = True
        cause = repr(answer.exception()) if answer.done() else f"no answer in {self._timeout:g} seconds"
        _log.warning(
            "The writer failed (%s). Lessons keep their templates until the next `learn`.", cause[:200]
        )
        return None

    def _call(self, messages: Messages, answer: "Future[object]") -> None:
        try:
            answer.set_result(self._writer(messages))
        except BaseException as error:
            answer.set_exception(error)
