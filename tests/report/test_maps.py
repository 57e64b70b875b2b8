from graphmem import Step
from tests.support.chats import CAREFUL, HASTY, call, record_all, reply, result, together, user
from tests.support.runbooks import runbook_log


def ways(drawn):
    names = {node.key: node.label for node in drawn.nodes}
    return {(names[e.source], e.label, names[e.target]): (e.succeeded, e.failed) for e in drawn.edges}


def test_tools_are_nodes_and_each_part_finds_its_episodes(policy):
    asking = [
        user("Both"),
        reply("Sure?"),
        user("Yes"),
        together(call("a"), call("bash", command="ls -l")),
        result(),
        result(),
        call("a"),
    ]
    record_all(policy, [(CAREFUL, 1), (CAREFUL, 0), (HASTY, 0), (asking, 1)])
    drawn = policy.map()
    assert {(source, target): ends for (source, _, target), ends in ways(drawn).items()} == {
        ("start", "find_order"): (1, 1),
        ("find_order", "refund"): (1, 1),
        ("refund", "last reply"): (1, 1),
        ("start", "send_voucher"): (0, 1),
        ("send_voucher", "last reply"): (0, 1),
        ("last reply", "end"): (1, 2),
        **dict.fromkeys([("start", "a"), ("start", "ls"), ("a", "a"), ("ls", "a"), ("a", "end")], (1, 0)),
    }
    for part in [*drawn.nodes, *drawn.edges]:
        assert policy.find_episodes(having=part.key).total == part.episodes
    (refund,) = (node for node in drawn.nodes if node.label == "refund")
    assert policy.find_episodes(having=refund.key).episodes[0].step == 1


def test_a_planners_map_has_states_and_actions_also_by_recorded_transitions(mem, policy):
    policy.record_steps(
        [Step("hall", "north", episode="e"), Step("vault", "open", 5, episode="e", terminated=True)]
    )
    first, second = (mem.record_reward(state, "crawl", 0) for state in ("duct", "vault"))
    mem.reward.record_transition(first.id, second.id, "crawl")
    drawn = policy.map()
    assert ways(drawn).keys() == {
        ("start", "", "hall"),
        ("hall", "north", "vault"),
        ("vault", "open", "end"),
        ("duct", "crawl", "vault"),
        ("vault", "crawl", "end"),
    }
    assert all(policy.find_episodes(having=p.key).total == p.episodes for p in [*drawn.nodes, *drawn.edges])


def test_learned_situations_stand_for_their_wordings_and_a_limit_keeps_the_busiest(policy):
    policy.configure(examples="full", generalize=False)
    policy.record_steps(runbook_log())
    few = policy.map(limit=3)
    assert len(few.nodes) == 5 and few.all_nodes > 100
    policy.configure(generalize=True)
    policy.analyze()
    drawn = policy.map(limit=100)
    assert {node.label for node in drawn.nodes} - {"start", "end"} <= {
        each.text for each in policy.situations()
    }
    assert "situation" in {node.kind for node in drawn.nodes}
