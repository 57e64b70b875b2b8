from datetime import UTC, datetime, timedelta

import pytest

from graphmem import state_from_messages
from tests.server.clients import RECORD_STEPS, RUNBOOK
from tests.support.internals import core_of

RECORD = "mutation ($input: RecordRewardInput!) { recordReward(input: $input) { id state reward context } }"
UPDATE = (
    'mutation ($input: UpdateRewardInput!) { updateReward(id: "c0", input: $input) { state reward context } }'
)
CHAT = [{"role": "user", "content": "Cancel my flight"}, {"role": "assistant", "content": "Which one?"}]


def test_a_reward_sent_twice_is_stored_once_and_other_content_conflicts(api, mem):
    sent = {"id": "a/%'😀", "state": "низкий заряд", "reward": 1.0, "context": {"n": [10**30, None]}}
    assert (
        api(RECORD, input=sent | {"action": "dock"}) == api(RECORD, input=sent | {"action": "dock"}) == sent
    )
    assert api.error(RECORD, input=sent | {"action": "go on"})["code"] == "CONFLICT"
    assert mem.reward.get_policy_summary()["total"] == 1


def test_steps_keep_every_field(api):
    step = {
        "id": "s",
        "state": "open",
        "stateKey": "k",
        "action": "reply",
        "reward": 2,
        "nextState": "closed",
        "nextStateKey": "l",
        "terminated": True,
        "truncated": True,
        "episode": "e",
        "validActions": ["reply", "wait"],
        "outcome": "fine",
        "context": {"a": 1},
        "createdAt": "2026-01-31T09:30:00+00:00",
    }
    query = RECORD_STEPS.replace("ids", f"ids rewards {{ {' '.join(step)} }}")
    assert api(query, steps=[step]) == {"ids": ["s"], "rewards": [step]}


@pytest.mark.parametrize(
    "bad", [{"action": ""}, {"reward": 1e308}, {"state": None}, {"context": [1]}, {"messages": CHAT}]
)
def test_a_batch_with_a_bad_step_names_it_and_stores_nothing(api, mem, bad):
    good = {"state": "a", "action": "b"}
    error = api.error(RECORD_STEPS, steps=[good, good | bad])
    assert (error["code"], error["field"]) == ("INVALID_INPUT", *bad)
    assert error["message"].startswith("steps[1]")
    assert mem.policies() == []


def test_messages_stand_for_their_state(api, mem):
    record = 'mutation ($chat: JSON!) { recordChat(messages: $chat, episode: "a", reward: 1) { id } }'
    api(record, chat=CHAT)
    assert mem.policy().episode("a").steps()[0].state == state_from_messages(CHAT[:1])
    api(RECORD_STEPS, steps=[{"messages": CHAT[:1], "action": "transfer"}])
    api(RECORD, input={"messages": CHAT[:1], "action": "hang up", "reward": -1})
    ranked = api("query ($chat: JSON) { rankActions(messages: $chat) { action exact } }", chat=CHAT[:1])
    assert ranked == [{"action": action, "exact": True} for action in ("respond", "transfer", "hang up")]


def test_an_update_changes_only_what_it_names(api, mem, policy):
    policy.record_steps(RUNBOOK)
    before = mem.reward.retrieve("c0")
    assert api(UPDATE, input={"reward": 3}) == {
        "state": "disk is full",
        "reward": 3,
        "context": before.context,
    }
    assert api(UPDATE, input={"state": "no room", "context": None}) == {
        "state": "no room",
        "reward": 3,
        "context": {},
    }
    assert mem.reward.retrieve("c0").created_at == before.created_at
    assert [node.id for node in mem.reward.search("no room", 1)] == ["c0"]
    assert api.error(UPDATE, input={"reward": None})["field"] == "reward"
    api(UPDATE, input={"createdAt": "2026-01-31T09:30"})
    assert mem.reward.retrieve("c0").created_at == datetime(2026, 1, 31, 9, 30, tzinfo=UTC)


def test_an_update_does_not_undo_one_that_came_in_between(mem, policy, monkeypatch):
    policy.record_steps(RUNBOOK)
    core = core_of(mem)

    def interrupted(*arguments, **options):
        monkeypatch.undo()
        mem.reward.patch("c0", outcome="theirs")
        return core.store.survey(*arguments, **options)

    monkeypatch.setattr(core.store, "survey", interrupted)
    mem.reward.patch("c0", reward=7)
    node = mem.reward.retrieve("c0")
    assert (node.outcome, node.reward) == ("theirs", 7)


def test_a_transition_links_stored_nodes_only(api, mem, policy):
    policy.record_steps(RUNBOOK)
    link = 'mutation ($to: ID!) { recordTransition(fromId: "h0", toId: $to, action: "x") { toId } }'
    assert api(link, to="c1") == {"toId": "c1"}
    assert [node["id"] for node in mem.reward.get_successor_states("h0")] == ["h1", "c1"]
    error = api.error(link, to="unknown")
    assert (error["code"], error["field"]) == ("NOT_FOUND", "toId")


def test_each_mutation_of_a_request_sees_those_before_it(api):
    reply = api.post("""mutation {
        recordSteps(steps: [{state: "a", action: "b", episode: "e"}]) { rewards { terminated } }
        finishEpisode(id: "e", reward: 2) { steps { terminated finalReward } } }""").json()
    assert reply["data"] == {
        "recordSteps": {"rewards": [{"terminated": False}]},
        "finishEpisode": {"steps": [{"terminated": True, "finalReward": 2}]},
    }


@pytest.mark.parametrize(
    ("field", "answers", "left"),
    [
        ('deleteReward(id: "c0")', [True, False], 3),
        ('deleteEpisode(id: "hasty")', [2, 0], 2),
        ('deleteWhere(context: {customer: "acme"})', [1, 0], 3),
        ('deletePolicy(policy: "default")', [True, False], 0),
    ],
)
def test_a_delete_says_what_it_removed(api, mem, policy, field, answers, left):
    policy.record_steps(RUNBOOK)
    assert [api(f"mutation {{ {field} }}") for _ in answers] == answers
    assert mem.reward.get_policy_summary()["total"] == left


def test_a_setting_stays_unless_it_is_given(api, policy):
    assert api("mutation { configurePolicy(halfLife: 90) { halfLife } }") == {"halfLife": 90}
    api("mutation { configurePolicy(discount: 0.5, finishedOnly: true) { discount } }")
    settings = policy.configure()
    assert (settings.half_life, settings.discount, settings.finished_only) == (
        timedelta(seconds=90),
        0.5,
        True,
    )
    assert api("mutation { configurePolicy(halfLife: null) { halfLife } }") == {"halfLife": None}
    assert api.error("mutation { configurePolicy(halfLife: 1e300) { halfLife } }")["field"] == "halfLife"


def test_lessons_are_written_retrieved_and_rated(api):
    api('mutation { writeExperience(intent: "fix a test", experience: "read the trace", id: "l") { id } }')
    rate = 'mutation { feedback(ids: ["l"], reward: 1, requestId: "once") { q uses } }'
    assert api(rate) == api(rate) == [{"q": pytest.approx(0.65), "uses": 1}]
    assert api('mutation { updateQ(intent: "fix a test", reward: 0, alpha: 1) { q } }') == [{"q": 0}]
    assert api('{ experiences(intent: "fix a slow test") { experience uses } }') == [
        {"experience": "read the trace", "uses": 2}
    ]
    assert api.error('{ bestAction(state: "a", policy: "experience") { action } }')["code"] == "CONFLICT"


def test_an_analysis_is_made_and_kept(api, policy):
    policy.record_steps(RUNBOOK)
    figures = "{ graphmem { value low high } commonestAction { value } nearestState { value } }"
    selection = f"""{{ findings createdAt outdated steps states actions episodes repeatedStates
        repeatedActions verdicts generalizes groupBy heldOutEpisodes signal
        agreement {figures} separation {figures} }}"""
    made = api(f'mutation {{ analyzePolicy(groupBy: "customer") {selection} }}')
    assert (made["steps"], made["groupBy"], made["findings"]) == (4, "customer", policy.analysis().findings)
    assert api(f"{{ policy {{ analysis {selection} }} }}") == {"analysis": made}


def test_values_are_published_where_the_store_has_a_ui(api, config, policy):
    policy.record_steps(RUNBOOK)
    publish = "mutation { publishValues { states moves } }"
    if config.arango:
        assert api(publish) == {"states": 3, "moves": 4}
    else:
        assert "ArangoDB" in api.error(publish)["message"]


def test_success_is_set_kept_and_given_back_to_the_ratings(api, policy):
    policy.record_steps(RUNBOOK)
    configure = "mutation { configurePolicy(%s) { success } }"
    assert api(configure % "success: 0.25") == api(configure % "discount: 0.5") == {"success": 0.25}
    assert api("{ report { success } }") == {"success": 0.25}
    assert api(configure % "success: null") == {"success": None}


def test_a_step_is_a_chats_if_it_says_so_or_is_given_by_messages(api, policy):
    situations = {
        "plain": {"state": "User: Cancel my flight"},
        "stated": {"state": "User: Cancel my flight", "kind": "CHAT"},
        "given": {"messages": CHAT[:1]},
    }
    api(RECORD_STEPS, steps=[{"episode": id, "action": "cancel", **each} for id, each in situations.items()])
    assert [policy.transcript(id).episode.is_chat for id in situations] == [False, True, True]
