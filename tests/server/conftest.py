import contextlib

import pytest

from tests.server.clients import Client


@pytest.fixture
def serving(mem):
    """`serving(max_batch=2)` gives a client of the application, with those settings, on `mem`."""
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Client.of(mem, **settings))


@pytest.fixture
def api(serving):
    return serving()
