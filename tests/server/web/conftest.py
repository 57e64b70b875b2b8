import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser, mem, serve):
    """Opens the explorer on `mem`. A script error, a blocked file or an outside request fails the test."""
    problems = []
    with contextlib.ExitStack() as stack:

        def visit(address="", width=1400, **settings):
            url = serve(mem, **settings)
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": 900}))
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(f"{url}/{address}")
            return page

        yield visit
    assert not problems
