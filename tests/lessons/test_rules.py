import pytest

from graphmem import AgentMemory, Step, backup_store, export_file, import_file, restore_store, salvage_store
from tests.support.chats import CAREFUL, REFUND, call, record_all, reply, result, together
from tests.support.embedders import WordEmbedder
from tests.support.files import opened
from tests.support.lessons import LATE, learned, parting

FULL, DOWN = "the disk is full", "the web service is down"


@pytest.fixture
def planner(policy):
    """In both states, a restart is best, and paging someone works too."""
    ways = [("restart", 1), ("page", 0.4)] * 3
    for state in (FULL, DOWN):
        policy.record_steps(
            step
            for number, (action, reward) in enumerate(ways)
            for step in (
                Step("an alarm rings", f"look: {state}", episode=f"{state} {number}"),
                Step(state, action, reward, episode=f"{state} {number}", next_state="calm", terminated=True),
            )
        )
    return policy


def lines(policy, request=REFUND, episode="asker", **options):
    return policy.advise([request], episode=episode, **options).splitlines()[1:-1]


def test_a_rule_comes_first_from_the_next_call_in_every_process_until_it_is_dropped(policy, config):
    record_all(policy, parting(pairs=3))
    before = lines(policy)
    with AgentMemory(config, WordEmbedder()) as owner:
        rule = owner.policy().teach("Ask for a photo.")
        assert lines(policy) == [
            "Rules from the owner, which always come first:",
            "- Ask for a photo.",
            *before,
        ]
        assert owner.policy().drop_rule(rule.id)
    assert lines(policy) == before


def test_a_rule_holds_only_where_its_request_and_its_context_fit(policy):
    policy.teach("Ask for a photo.", when="refund a broken lamp", context={"desk": "north"})
    asks = [(REFUND, "north"), (REFUND, "south"), (LATE, "north")]
    found = [
        lines(policy, request, str(n), context={"desk": desk, "user": n})
        for n, (request, desk) in enumerate(asks)
    ]
    assert list(map(bool, found)) == [True, False, False]


def test_a_chat_that_is_held_out_still_gets_the_rules(policy):
    record_all(policy, parting(pairs=3))
    policy.configure(holdout=0.5)
    policy.teach("Ask for a photo.")
    found = [lines(policy, episode=str(number)) for number in range(12)]
    assert all(each[1] == "- Ask for a photo." for each in found)
    assert {len(each) == 2 for each in found} == {True, False}


def test_a_planner_is_told_a_rule_in_the_state_that_it_is_for(planner):
    planner.teach("Keep the audit log.", when="disk full")
    assert ["audit log" in planner.explain(state) for state in (FULL, DOWN)] == [True, False]


@pytest.mark.parametrize("when", [None, FULL, "disk full"])
def test_a_banned_action_is_not_ranked_planned_or_explained(planner, when):
    planner.ban("restart", when)
    assert [each.action for each in planner.rank_actions(FULL)] == ["page"]
    assert [move.action for move in planner.plan(FULL, goal="calm").steps] == ["page"]
    assert "restart" not in planner.explain(FULL)
    assert planner.best_action(DOWN).action == ("restart" if when else "page")


def test_a_plan_goes_around_a_state_whose_best_action_is_banned(planner):
    for banned, other in ((FULL, DOWN), (DOWN, FULL)):
        rule = planner.ban("restart", banned)
        assert [move.action for move in planner.plan("an alarm rings").steps] == [f"look: {other}", "restart"]
        planner.drop_rule(rule.id)


def test_act_never_chooses_a_banned_action_not_even_to_explore(planner):
    assert planner.episode().act(FULL, ["restart", "page"]) is not None
    planner.ban("restart")
    planner.ban("wipe")
    assert {planner.episode().act(FULL, ["restart", "wipe", "page"]) for _ in range(15)} == {"page"}


def test_a_planner_with_only_banned_ways_is_told_so(planner):
    planner.ban("restart")
    planner.ban("page")
    assert planner.best_action(FULL) is None and "banned" in planner.why_no_plan(FULL)


def test_a_banned_tool_is_not_advised_alone_with_others_or_by_a_lesson(policy):
    learned(policy)
    both = [REFUND, together(call("find_order"), call("greet")), result(), result(), reply()]
    record_all(policy, [(both, 1)] * 5, first=20)
    policy.ban("find_order", when="refund my order")
    said = [policy.advise([REFUND], episode=str(number), lessons="experience") for number in range(6)]
    assert "find_order" not in "".join(said)


@pytest.mark.parametrize(
    ("banned", "turn"), [("refund", call("refund")), ("pip", call("bash", command="cd a && pip x"))]
)
def test_a_banned_call_that_is_about_to_run_is_refused(policy, banned, turn):
    policy.ban(banned)
    assert f"Do not use `{banned}`: that is banned here." in policy.advise([REFUND, turn], episode="e")


def test_a_rule_is_stored_without_its_credentials(policy):
    assert "Zq81" not in policy.teach("Use the key sk-proj-Zq81hT4mXw92LpB7vNc3RdY6 here.").text


@pytest.mark.parametrize("way", ["export", "salvage", "backup"])
def test_rules_are_in_exports_and_backups(tmp_path, way):
    with opened(tmp_path / "m.db") as mem:
        rules = [mem.policy().teach("Be brief.", "refund", {"desk": 1}), mem.policy("ops").ban("restart")]
        export_file(mem, tmp_path / "export.jsonl")
        backup_store(mem, tmp_path / "backup.db")
    salvage_store(mem.config, tmp_path / "salvage.jsonl")
    if way == "backup":
        restore_store(type(mem.config)(path=tmp_path / "copy.db"), tmp_path / "backup.db")
    with opened(tmp_path / "copy.db") as copy:
        for _ in range(2 * (way != "backup")):
            import_file(copy, tmp_path / f"{way}.jsonl")
        assert [*copy.policy().rules(), *copy.policy("ops").rules()] == rules


def test_a_planners_renamed_action_keeps_its_value_its_edges_and_its_ban(planner):
    before = planner.best_action(FULL)
    planner.ban("restart", DOWN)
    assert planner.rename_action("restart", "reboot") == 6
    after = planner.best_action(FULL)
    assert (after.action, after.value, after.episodes) == ("reboot", before.value, before.episodes)
    assert (planner.best_action(DOWN).action, [rule.action for rule in planner.rules()]) == (
        "page",
        ["reboot"],
    )
    assert planner.rename_action(f"look: {FULL}", "df") == 6
    assert [move.action for move in planner.plan("an alarm rings").steps] == ["df", "reboot"]
    assert planner.rename_action("restart", "reboot") == 0


def test_a_renamed_tool_keeps_its_advice_and_its_lesson(policy):
    lesson = learned(policy)
    assert policy.rename_action("find_order", "get_order") == 10
    said = "".join(policy.advise([REFUND], episode=str(n), lessons="experience") for n in range(6))
    assert "Call `get_order`" in said and "call `get_order`" in said and "find_order" not in said
    assert (policy.learn(), [each.id for each in policy.lessons()]) == ([], [lesson.id])
    assert "find_order" not in repr(policy.transcript("chat-0"))


def test_a_chat_that_is_sent_again_with_the_old_name_is_not_stored_twice(policy):
    policy.record_chat(CAREFUL[:3], episode="e")
    policy.rename_action("find_order", "get_order")
    policy.record_chat(CAREFUL, episode="e", reward=1)
    (episode,) = policy.episodes()
    assert [step.action for step in episode.steps()] == ["get_order", "refund", "respond"]


def test_a_table_that_is_imported_again_with_the_old_name_is_not_stored_twice(mem, policy, tmp_path):
    (table := tmp_path / "t.csv").write_text("episode,state,action,reward\ne,s,old,0\ne,t,end,1\n")
    import_file(mem, table)
    policy.rename_action("old", "new")
    import_file(mem, table)
    assert [[step.action for step in each.steps()] for each in policy.episodes()] == [["new", "end"]]
