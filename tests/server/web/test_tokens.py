"""The explorer on a server with tenants."""

import pytest
from playwright.sync_api import expect

from tests.server.tenancy import in_files, serving_tenants

pytestmark = pytest.mark.slow


def test_nothing_of_one_tenant_stays_on_the_page_once_it_has_anothers_token(browser, switchboard, tmp_path):
    def log_in(name):
        page.locator("#token").fill(f"reads-for-{name}")
        page.keyboard.press("Enter")

    with (
        serving_tenants(in_files(tmp_path, "aberdeen", "zanzibar")) as (api, stores),
        switchboard.serving(api.http.app) as url,
        browser.new_page() as page,
    ):
        for name in stores.names:
            with stores.using(name) as store:
                store.memory.record_reward(f"the disk in {name} is full", f"call {name}", 1)
        page.goto(f"{url}/#view=ask&state=the+disk+is+full")
        log_in("zanzibar")
        expect(page.locator("#ask")).to_contain_text("call zanzibar")
        expect(page.locator("#tenant")).to_have_text("Tenant: zanzibar")
        page.evaluate("sessionStorage.clear()")  # As when the server no longer takes that token.
        page.get_by_role("link", name="Episodes", exact=True).click()
        log_in("aberdeen")
        expect(page.locator("#episodes")).to_contain_text("aberdeen")
        expect(page.locator("#tenant")).to_have_text("Tenant: aberdeen")
        assert "zanzibar" not in page.content()
