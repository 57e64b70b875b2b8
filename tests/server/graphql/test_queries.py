from dataclasses import asdict, replace

import pytest
from strawberry.utils.str_converters import to_camel_case

from graphmem import Step
from tests.server.clients import RUNBOOK
from tests.support.runbooks import runbook_log

ADVICE = """action value score meanReward count support stdError exact similarity worked failed downside
            evidence { id }"""
MOVE = """state { text } stateKey action nextState { text } nextStateKey probability count meanReward value
          depth unfinished"""


@pytest.fixture(autouse=True)
def runbook(policy):
    policy.record_steps(RUNBOOK)


def camel(record):
    return {to_camel_case(name): value for name, value in asdict(record).items()}


def as_move(move):
    states = {"state": {"text": move.state}, "nextState": move.next_state and {"text": move.next_state}}
    return camel(move) | states


@pytest.mark.parametrize("state", ["disk is full", "the disk is full again"])
@pytest.mark.parametrize("horizon", [None, 1])
def test_advice_plans_and_moves_are_pythons(api, policy, state, horizon):
    def ask(field, selection, more=""):
        query = f"query ($s: String, $h: Int) {{ {field}(state: $s, horizon: $h {more}) {{ {selection} }} }}"
        return api(query, s=state, h=horizon)

    ranked = [
        camel(advice) | {"evidence": [{"id": id} for id in advice.evidence]}
        for advice in policy.rank_actions(state, horizon=horizon)
    ]
    assert ranked[0]["action"] == ("restart" if horizon else "rotate logs")
    assert ask("rankActions", ADVICE) == ranked
    assert ask("bestAction", ADVICE) == ranked[0]
    plan = policy.plan(state, horizon=horizon)
    assert ask("plan", f"steps {{ {MOVE} }} value probability support exact stopReason downside") == camel(
        plan
    ) | {
        "steps": list(map(as_move, plan.steps)),
        "stopReason": "END",
    }
    moves = list(map(as_move, policy.successors(state, depth=2, horizon=horizon)))
    assert ask("successors", MOVE, "depth: 2") == moves
    assert ask("successors", MOVE, "depth: 2, limit: 3") == moves[:3]


def test_a_planner_walks_backwards_as_it_does_forwards_and_asks_for_a_route(api, policy):
    first, second = policy.plan("disk is full").steps
    goal = second.state
    back = api(
        "query ($s: String) { state(text: $s) { predecessors { action state { actions { action } } } } }",
        s=goal,
    )
    (move,) = back["predecessors"]
    assert move["action"] == first.action and {"action": "restart"} in move["state"]["actions"]
    moves = api(f"query ($s: String) {{ predecessors(state: $s, depth: 2) {{ {MOVE} }} }}", s=goal)
    assert moves == list(map(as_move, policy.predecessors(goal, 2))) != []

    def ask(field, selection=""):
        arguments = 'state: "disk is full", goal: $goal, avoid: $avoid'
        query = f"query ($goal: String, $avoid: [String!]) {{ {field}({arguments}) {selection} }}"
        return [api(query, goal=goal, avoid=avoid) for avoid in (None, [first.action])]

    assert ask("plan", "{ stopReason probability }") == [{"stopReason": "GOAL", "probability": 1}, None]
    assert ask("whyNoPlan") == [None, policy.why_no_plan("disk is full", goal=goal, avoid=[first.action])]


def test_the_response_names_the_lists_that_a_limit_has_cut(api):
    fields = [
        f'{name}: successors(state: "disk is full", limit: {n}) {{ action }}'
        for name, n in (("a", 1), ("b", 9))
    ]
    assert api.post(f"{{ {' '.join(fields)} }}").json()["extensions"] == {"truncated": ["a"]}


@pytest.mark.parametrize(
    "field",
    [
        'bestAction(state: "baking bread") { action }',
        'bestAction(state: "disk is full", validActions: []) { action }',
        'bestAction(state: "disk is full", policy: "other") { action }',
        'bestImmediateAction(state: "baking bread") { action }',
        'bestImmediateAction(stateKey: "unknown") { action }',
        'plan(state: "baking bread") { value }',
        'state(text: "the disk is full again") { text }',
        'act(state: "baking bread", validActions: ["knead"])',
        'reward(id: "unknown") { id }',
        'episode(id: "unknown") { id }',
        'policy(name: "unknown") { name }',
    ],
)
def test_nothing_found_is_null(api, field):
    assert api(f"{{ {field} }}") is None


def test_a_planner_walks_from_state_to_state_in_one_query(api):
    start = api("""{ state(text: "the disk is full again", nearest: true) { text value actions {
        action outcomes { probability state { text value actions {
        action outcomes { state { text } } } } } } } }""")
    assert (start["text"], start["value"]) == ("disk is full", pytest.approx(4.75))
    assert [tried["action"] for tried in start["actions"]] == ["rotate logs", "restart"]
    end = [{"action": "close ticket", "outcomes": [{"state": None}]}]
    assert start["actions"][0]["outcomes"] == [
        {"probability": 1, "state": {"text": "space was freed", "value": 5, "actions": end}}
    ]


def test_keys_walk_as_texts_do_and_a_dead_end_has_no_actions(api, policy):
    policy.record_steps([Step("ticket 1 is open", "reply", 1, state_key="open", next_state_key="waiting")])
    (move,) = api(
        '{ successors(stateKey: "open") { state { text key } nextState { key value actions { action } } } }'
    )
    assert move == {
        "state": {"text": "ticket 1 is open", "key": "open"},
        "nextState": {"key": "waiting", "value": 0, "actions": []},
    }
    assert api('{ bestImmediateAction(stateKey: "open") { action } }') == {"action": "reply"}


def test_advice_shows_what_was_really_earned(api, policy):
    lost = [Step("disk is full", "rotate logs"), Step("space was freed", "wander off", -5, terminated=True)]
    policy.record_steps(replace(step, episode="lost") for step in lost)
    best = api('{ bestAction(state: "disk is full") { action value earned episodes } }')
    assert best == {"action": "rotate logs", "value": pytest.approx(4.75), "earned": 0, "episodes": 2}


@pytest.mark.parametrize("arguments", [{}, {"discount": 0.5}, {"horizon": 1}, {"observed": True}])
def test_a_backups_pages_hold_each_state_once_with_its_value(api, policy, arguments):
    query = """query ($discount: Float, $horizon: Int, $observed: Boolean! = false, $after: String) {
        valueBackup(discount: $discount, horizon: $horizon, observed: $observed) {
            converged value(state: "disk is full") q(state: "disk is full", action: "restart")
            states(first: 2, after: $after) { edges { node { text value } }
                pageInfo { hasNextPage endCursor } } } }"""
    backup, first = policy.value_backup(**arguments), api(query, **arguments)
    second = api(query, **arguments, after=first["states"]["pageInfo"]["endCursor"])
    assert [page["states"]["pageInfo"]["hasNextPage"] for page in (first, second)] == [True, False]
    states = [tuple(edge["node"].values()) for page in (first, second) for edge in page["states"]["edges"]]
    assert sorted(states) == sorted({(step.state, backup.value(step.state)) for step in RUNBOOK})
    assert (first["value"], first["q"]) == (backup.value("disk is full"), backup.q("disk is full", "restart"))


@pytest.mark.parametrize(
    ("field", "expected"), [("rewards", ["c1", "h0", "c0", "h1"]), ("episodes", ["careful", "hasty"])]
)
def test_a_policys_lists_come_in_pages(api, field, expected):
    query = f"query ($after: String) {{ policy {{ {field}(first: 1, after: $after) {{ nodes {{ id }} "
    query += "pageInfo { hasNextPage endCursor } } } }"
    ids, info = [], {"hasNextPage": True, "endCursor": None}
    while info["hasNextPage"]:
        page = api(query, after=info["endCursor"])[field]
        ids, info = ids + [node["id"] for node in page["nodes"]], page["pageInfo"]
    assert ids == expected
    assert api.error(query, after="nonsense")["field"] == "after"


def test_a_policy_has_its_statistics(api, mem):
    mem.experience.write("an intent", "a lesson")
    default, lessons = (
        api("""{ policies { name kind settings { discount halfLife } topRewards(limit: 1) { id }
        summary { total episodes avgReward } actionStats { action count maxReward } analysis { steps } } }""")
    )
    assert default.pop("actionStats")[0] == {"action": "close ticket", "count": 1, "maxReward": 5}
    assert default == {
        "name": "default",
        "kind": "STEPS",
        "settings": {"discount": 0.95, "halfLife": None},
        "topRewards": [{"id": "c1"}],
        "summary": {"total": 4, "episodes": 2, "avgReward": -1},
        "analysis": None,
    }
    assert (lessons["name"], lessons["kind"]) == ("experience", "EXPERIENCE")


def test_nodes_are_found_by_id_meaning_episode_and_transition(api):
    node = api('{ reward(id: "c0") { context episode index successors { id predecessors { id } } } }')
    assert node == {
        "context": {"customer": "acme"},
        "episode": "careful",
        "index": 0,
        "successors": [{"id": "c1", "predecessors": [{"id": "c0"}]}],
    }
    assert api('{ search(query: "page someone", topK: 1) { id } }') == [{"id": "h1"}]
    assert api('{ episode(id: "hasty") { steps { id } } }') == {"steps": [{"id": "h0"}, {"id": "h1"}]}
    assert api('{ bestImmediateAction(state: "disk is full") { action meanReward } }') == {
        "action": "restart",
        "meanReward": 1,
    }


def test_explain_is_pythons(api, policy):
    assert api('{ explain(state: "disk is full", maxChars: 500) }') == policy.explain(
        "disk is full", max_chars=500
    )


def test_act_explores_and_leaves_a_loop_of_its_episode(api, policy):
    assert api('{ act(state: "disk is full", validActions: ["restart", "pray"], explore: true) }') == "pray"
    policy.record_steps(
        [Step("spinning", "leave", 0.5), Step("spinning", "spin", 1, next_state="spinning", episode="run")]
    )
    query = 'query ($id: ID) { act(episode: $id, state: "spinning", validActions: ["spin", "leave"]) }'
    assert [api(query, id=id) for id in (None, "run")] == ["spin", "leave"]


@pytest.mark.parametrize(
    ("field", "culprit"),
    [
        ("bestAction { action }", "state"),
        ('bestAction(state: " ") { action }', "state"),
        ('bestAction(state: "a", messages: []) { action }', "messages"),
        ("bestAction(messages: 3) { action }", "messages"),
        ('bestAction(state: "a", validActions: [""]) { action }', "validActions"),
        ('bestAction(state: "a", horizon: 0) { action }', "horizon"),
        ('bestAction(stateKey: "") { action }', "stateKey"),
        ('state(text: "") { text }', "text"),
        ('plan(state: "a", maxSteps: 0) { value }', "maxSteps"),
        ('search(query: "a", topK: -1) { id }', "topK"),
        ('reward(id: "") { id }', "id"),
        ('reward(id: "c0") { successors(depth: -1) { id } }', "depth"),
        ("valueBackup(discount: 1) { converged }", "discount"),
        ("policy { rewards(first: -1) { nodes { id } } }", "first"),
    ],
)
def test_bad_input_is_named_as_graphql_spells_it(api, field, culprit):
    error = api.error(f"{{ {field} }}")
    assert (error["code"], error["field"]) == ("INVALID_INPUT", culprit)
    assert culprit in error["message"]


def test_situations_are_pythons(api, mem):
    query = """{ situations(policy: "tickets", limit: 3) {
        text value bestAction steps wordingCount wordings(limit: 2) } }"""
    assert api(query) == []
    mem.policy("tickets").record_steps(runbook_log())
    mem.policy("tickets").analyze()
    expected = mem.policy("tickets").situations()[:3]
    assert len(expected) == 3
    assert api(query) == [
        camel(s) | {"wordingCount": len(s.wordings), "wordings": s.wordings[:2]} for s in expected
    ]


def test_a_held_snapshot_outlives_writes_until_newer_ones_push_it_out(api, policy):
    best = 'query ($held: ID) { bestAction(state: "s", snapshot: $held) { count } }'
    held = []
    for _ in range(17):
        policy.episode().record("s", "a")
        held.append(api("{ snapshot }"))
    assert [api(best, held=id)["count"] for id in held[1:]] == list(range(2, 18))
    assert api.error(best, held=held[0])["code"] == "CONFLICT"
    assert api.error('{ valueBackup { moves(states: ["s"]) { action } } }')["field"] == "states"
