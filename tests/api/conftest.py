"""The API's tests run on a local memory, and again on the same through a server."""

import contextlib

import pytest

from graphmem import connect


@pytest.fixture(params=["local", "remote"])
def reach(request, serve):
    def reach(memory):
        if request.param == "local":
            return memory
        remote = stack.enter_context(connect(serve(memory)))
        remote.served = memory
        return remote

    with contextlib.ExitStack() as stack:
        yield reach


@pytest.fixture
def mem(mem, reach):
    return reach(mem)


@pytest.fixture
def real_mem(real_mem, reach):
    return reach(real_mem)
