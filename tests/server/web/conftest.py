import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from graphmem import AgentMemory, MemoryConfig
from tests.support.embedders import WordEmbedder
from tests.support.pages import fill_desk

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, NO_NETWORK])


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    """A store with long texts, which tests only read."""
    with AgentMemory(
        MemoryConfig(path=tmp_path_factory.mktemp("desk") / "desk.db"), WordEmbedder()
    ) as memory:
        fill_desk(memory)
        yield memory


@pytest.fixture
def browse(browser, serve):
    """Opens a page on a memory. A script error, a blocked file or an outside request fails the test."""
    problems = []

    def check(line):
        if "Security Policy" in line.text or "impossible to draw" in line.text:
            problems.append(line.text)

    with contextlib.ExitStack() as stack:

        def browse(memory, address="", width=1400, **settings):
            url = serve(memory, **settings)
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": 900}))
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", check)
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(f"{url}/{address}")
            return page

        yield browse
    assert not problems


@pytest.fixture
def visit(browse, mem):
    return lambda *given, **settings: browse(mem, *given, **settings)
