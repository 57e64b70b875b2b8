"""The page that a browser gets at /graphql."""

import json

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.server.clients import RUNBOOK
from tests.server.tenancy import in_files, serving_tenants
from tests.support.chats import CAREFUL, HASTY, store
from tests.support.pages import serious_violations
from tests.support.stores import fresh_config

pytestmark = pytest.mark.slow

SCRATCH = "query-page-scratch"
MARKUP = "<img src=x onerror=alert(1)> é😀"

# In the page, since a round trip for each step of each example would take seconds.
RUN_EVERY_EXAMPLE = """async () => {
  const byId = (id) => document.getElementById(id);
  const until = async (isDone) => { while (!isDone()) await new Promise((resolve) => setTimeout(resolve)); };
  const answers = {};
  for (const { value } of byId("examples").querySelectorAll("optgroup option")) {
    byId("examples").value = value;
    byId("examples").dispatchEvent(new Event("change"));
    await until(() => !byId("example-note").textContent.startsWith("Filling"));
    for (const operation of byId("operation").options) {
      operation.selected = true;
      byId("run").click();
      await until(() => byId("stop").hidden);
      answers[operation.value] = JSON.parse(byId("result").textContent);
    }
  }
  return answers;
}"""


@pytest.fixture
def config(tmp_path):
    """The page is the same on every kind of store, so one kind is enough."""
    with fresh_config("sqlite", tmp_path) as config:
        yield config


def ready(page):
    page.locator("#docs .entry").first.wait_for()
    return page


def run(page, query, variables=""):
    page.locator("#variables").fill(variables)
    page.locator("#query").fill(query)
    page.keyboard.press("Control+Enter")


def result(page):
    page.locator("#status .badge").wait_for()
    return json.loads(page.locator("#result").text_content())


def after_caret(page):
    return page.evaluate("document.activeElement.value.slice(document.activeElement.selectionStart)")


def data_of_every_example(page):
    answers = page.evaluate(RUN_EVERY_EXAMPLE)
    assert len(answers) >= page.locator("#examples optgroup option").count() > 0
    assert {name: answer["errors"] for name, answer in answers.items() if "errors" in answer} == {}
    return {name: answer["data"] for name, answer in answers.items()}


def test_every_example_runs_on_any_store_with_its_values_and_changes_no_policy(visit, mem):
    page = ready(visit("graphql"))
    data = data_of_every_example(page)
    assert (data["Ask"]["bestAction"]["action"], mem.policies()) == ("rotate logs", [])

    planner = mem.policy("on-call")
    planner.record_steps(RUNBOOK)
    data = data_of_every_example(page)
    assert data["Rank"]["rankActions"][0]["action"] == "rotate logs"
    assert all((data["Plan"]["plan"], data["Walk"]["state"], data["Transcript"]["transcript"]))
    assert (mem.policies(), planner.count_episodes()) == (["on-call"], 2)

    planner.delete()
    store(mem.policy("support"), (CAREFUL, 1), (HASTY, 0))
    mem.experience.write("refund a lamp", "Find the order first.")
    before = [mem.policy(name).statistics() for name in mem.policies()]
    data = data_of_every_example(page)
    assert data["Advice"]["rankActions"][0]["action"] == "find_order"
    assert data["Experiences"]["experiences"][0]["experience"] == "Find the order first."
    assert [mem.policy(name).statistics() for name in mem.policies()] == before


def test_loading_an_example_runs_nothing_and_keeps_the_users_own_query(visit, mem):
    page = ready(visit("graphql"))
    page.locator("#query").fill("{ checkReady }")
    page.get_by_label("Examples").select_option("Judge a chat")
    expect(page.locator("#example-note")).to_contain_text("No chats were found")
    page.get_by_label("Examples").select_option("Record, ask and clean up")
    expect(page.locator("#operation option")).to_have_text(["Record", "Ask", "CleanUp"])
    expect(page.locator("#status")).to_have_text("Nothing has run yet.")
    assert mem.policies() == []
    page.get_by_role("button", name="Run", exact=True).click()
    assert "errors" not in result(page)
    assert mem.policies() == [SCRATCH]
    page.reload()
    ready(page).get_by_label("Examples").select_option("Your own query")
    expect(page.locator("#query")).to_have_value("{ checkReady }")


def test_errors_name_their_cause_and_lead_to_their_place(visit):
    page = ready(visit("graphql"))
    run(page, '{\n  explain(state: "😀") nonsense\n}')
    expect(page.locator("#problems")).to_contain_text("Cannot query field 'nonsense'")
    page.get_by_role("button", name="Line 2, column 23").click()
    assert after_caret(page) == "nonsense\n}"

    run(page, "{ checkReady }", '{\n  "a": 1,\n}')
    expect(page.locator("#problems")).to_contain_text("not JSON: no comma may stand before }")
    page.get_by_role("button", name="Line 2, column 9").click()
    assert after_caret(page) == ",\n}"
    for variables, cause in {
        "{'a': 1}": "straight double quotes",
        "{a: 1}": "a name in double quotes",
        '{"a": True}': "True is no number",
        '{"a": [1 2]}': "a comma or ] is missing",
        '{"a": {}': "the closing } is missing",
        "[]": "one JSON object",
    }.items():
        page.locator("#variables").fill(variables)
        page.keyboard.press("Meta+Enter")
        assert cause in page.locator("#problems").text_content()

    page.route("**/graphql", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    run(page, "{ checkReady }")
    expect(page.locator("#problems")).to_contain_text("This is no GraphQL response")
    page.route("**/graphql", lambda route: route.abort())
    page.keyboard.press("Control+Enter")
    expect(page.locator("#problems")).to_contain_text("The server does not answer")


def test_a_result_is_shown_exactly_as_text_and_a_huge_one_in_parts(visit):
    page = ready(visit("graphql"))
    context = {"note": MARKUP, "ticket": 2**60 + 1, "empty": [{}, []]}
    given = {"state": "a", "action": "b", "reward": 1, "context": context}
    mutation = "mutation ($given: RecordRewardInput!) { recordReward(input: $given) { context } }"
    run(page, mutation, json.dumps({"given": given}))
    answer = result(page)
    assert answer == {"data": {"recordReward": {"context": context}}}
    assert page.locator("#result").inner_text() == json.dumps(answer, indent=2, ensure_ascii=False)
    assert page.locator("main img").count() == 0

    huge = {"data": {"numbers": list(range(200_000))}}
    page.route("**/graphql", lambda route: route.fulfill(json=huge))
    run(page, "{ numbers }")
    page.locator("#show-more").click()
    assert len(page.locator("#result").inner_text().splitlines()) == 2000
    with page.expect_download() as download:
        page.locator("#download").click()
    assert json.loads(download.value.path().read_text()) == huge


def test_the_keyboard_completes_names_and_tab_leaves_the_editor(visit):
    page = ready(visit("graphql"))
    page.locator("#query").fill("{")
    page.keyboard.type("\nfindE\n(verd\nFA\n) { episodes { ope")
    expect(page.locator("#completions li")).to_have_text(["openingString!"])
    page.keyboard.press("Tab")
    page.keyboard.type("\n")
    expect(page.locator("#query")).to_have_value(
        "{\n  findEpisodes(verdict: FAILED) { episodes { opening\n  "
    )

    page.locator("#query").fill(
        'mutation ($r: Float = 1) { mine: recordSteps(steps: [{action: "}", reward: $r} {'
    )
    page.keyboard.press("Control+Space")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#completions [aria-selected=true]")).to_have_text("actionString!")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.locator("#variables")).to_be_focused()


def test_the_docs_can_be_searched_followed_and_retraced(visit):
    page = ready(visit("graphql"))
    docs = page.locator("#docs")
    expect(docs.locator("h3")).to_have_text(["Query", "Mutation"])
    page.get_by_label("Search the schema").fill("rank actions")
    docs.get_by_role("button", name="Query.rankActions").click()
    expect(docs).to_contain_text('policy: String! = "default"The name of the policy.')
    docs.get_by_role("button", name="Advice").press("Enter")
    expect(docs.locator("h3")).to_be_focused()
    expect(docs).to_contain_text("evidence: [Reward!]!")
    for _ in range(2):
        page.locator("#schema-back").click()
    expect(docs.get_by_role("button", name="Query.rankActions")).to_be_focused()
    expect(page.get_by_label("Search the schema")).to_have_value("rank actions")


def test_a_phone_shows_it_all_accessibly_under_a_path_prefix(visit):
    def under_prefix(app):
        return Starlette(routes=[Mount("/memory", app)])

    page = ready(visit("memory/graphql", width=375, around=under_prefix))
    page.get_by_label("Search the schema").fill("judge")
    run(page, f"{{ {'long' * 40} }}")
    expect(page.locator("#problems")).to_be_in_viewport()
    page.locator("#query").fill("{ ")
    page.keyboard.press("Control+Space")
    expect(page.locator("#completions")).to_be_visible()
    assert serious_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("#to-explorer").evaluate("link => link.href") == page.url.removesuffix("graphql")


def test_drafts_outlive_a_trip_to_the_explorer_but_not_the_token(browser, switchboard, tmp_path):
    def log_in(name):
        page.locator("#token").fill(f"reads-for-{name}")
        page.keyboard.press("Enter")
        expect(page.locator("#tenant")).to_have_text(f"Tenant: {name}")
        ready(page)

    def lose_token():
        page.evaluate("sessionStorage.setItem('graphmem-token', 'revoked')")

    def everything_kept():
        return page.evaluate("JSON.stringify([sessionStorage, document.body.textContent])")

    with (
        serving_tenants(in_files(tmp_path, "aberdeen", "zanzibar")) as (api, _),
        switchboard.serving(api.http.app) as url,
        browser.new_page() as page,
    ):
        page.goto(f"{url}/graphql")
        log_in("zanzibar")
        expect(page.locator("#read-only")).to_be_visible()
        run(page, "{ checkReady } # of zanzibar", '{"of": "zanzibar"}')
        page.get_by_role("link", name="Explorer").click()
        page.wait_for_url(f"{url}/*")
        page.goto(f"{url}/graphql")
        expect(page.locator("#query")).to_have_value("{ checkReady } # of zanzibar")
        expect(page.locator("#variables")).to_have_value('{"of": "zanzibar"}')

        lose_token()
        page.reload()
        log_in("aberdeen")
        assert "zanzibar" not in everything_kept()

        lose_token()
        run(page, "{ checkReady } # of aberdeen")
        log_in("zanzibar")
        assert "aberdeen" not in everything_kept()
        assert page.evaluate("localStorage.length") == 0
