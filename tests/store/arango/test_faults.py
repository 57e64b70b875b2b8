from dataclasses import replace

import pytest

from graphmem import AgentMemory, Step, StoreUnavailableError
from graphmem.store.arango import changes, server
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of, publish_values
from tests.support.stores import driver

FAULTS = [
    {"unavailable": 3},
    {"drop_reply": 1},
    {"drop_reply": 3},
    {"conflict": 1},
    {"conflict": 15},
    {"drop_reply": 1, "only": "PUT /_api/transaction"},
    {"unavailable": 2, "only": "PUT /_api/transaction"},
    {"unavailable": 2, "only": "POST /_api/transaction"},
    {"unavailable": 2, "only": "POST /_api/cursor"},
    {"conflict": 2, "drop_reply": 2, "unavailable": 2},
]


@pytest.fixture
def patience(monkeypatch):
    """So that a loaded machine does not turn a few faults into an outage."""
    monkeypatch.setattr(server, "OUTAGE_SECONDS", 30)


def assert_nothing_is_open(standin):
    state = standin.state()
    assert (state["open_transactions"], state["open_cursors"]) == (0, 0)


@pytest.mark.usefixtures("patience")
@pytest.mark.parametrize("faults", FAULTS, ids=str)
@pytest.mark.slow
def test_each_acknowledged_write_is_stored_once(standin, standin_config, faults):
    switches, struck = faults.keys() - {"only"}, []

    def faulty(call, *args, **kwargs):
        standin.arm(**faults)
        result = call(*args, **kwargs)
        struck.append(any(standin.state()["faults"][name] < faults[name] for name in switches))
        standin.reset()
        assert_nothing_is_open(standin)
        return result

    with faulty(AgentMemory, standin_config, WordEmbedder(16)) as mem:
        policy, store = mem.policy(), core_of(mem).store
        doomed = faulty(mem.record_reward, "door shut", "kick", -1)
        faulty(policy.record_steps, [Step(f"room {i}", "walk", 1, episode="e") for i in range(3)])
        faulty(policy.episode("e").finish, 5)
        faulty(policy.configure, discount=0.5)
        assert faulty(mem.reward.delete, doomed.id)
        assert faulty(publish_values, mem, "default").moves == 3
        lesson = faulty(mem.experience.write, "open a door", "turn the handle", 0.0)
        faulty(mem.experience.feedback, [lesson.id], 1.0, alpha=0.5)
        faulty(mem.record_reward, "brief", "go", 0, policy="brief")
        assert faulty(mem.policy("brief").delete)

        assert any(struck)
        assert {head.policy: head.revision for head in store.heads()} == {"default": 5, "experience": 2}
        assert [(step.reward, step.final_reward) for step in policy.episode("e").steps()] == [
            (1, None),
            (1, None),
            (1, 5),
        ]
        assert [(found.q, found.uses) for found in mem.experience.retrieve("open a door")] == [(0.5, 1)]
    with driver(standin_config.arango) as db:
        counts = [db.collection(name).count() for name in ("reward_nodes", "memory_relations", "state_moves")]
    assert counts == [4, 2, 3]


@pytest.mark.usefixtures("patience")
def test_a_transaction_that_could_not_be_aborted_at_first_blocks_nobody(standin, standin_mem, monkeypatch):
    node = standin_mem.record_reward("here", "go", 1)
    run = server.Session.all

    def fail_after_the_first_write(session, query, **values):
        rows = run(session, query, **values)
        if "verdict" in query:
            monkeypatch.undo()
            standin.arm(unavailable=4)
        return rows

    monkeypatch.setattr(server.Session, "all", fail_after_the_first_write)
    assert standin_mem.reward.delete(node.id)
    assert standin.state()["by_route"]["DELETE /_api/transaction"] == 4
    assert_nothing_is_open(standin)


@pytest.mark.usefixtures("patience")
def test_a_read_that_breaks_between_pages_starts_again(standin, standin_mem, monkeypatch):
    standin_mem.policy().record_steps([Step("here", "go", episode="e") for _ in range(25)])
    monkeypatch.setattr(changes, "PAGE", 10)
    read_row = changes._row

    def fail_once(values):
        monkeypatch.setattr(changes, "_row", read_row)
        standin.arm(unavailable=2)
        return read_row(values)

    monkeypatch.setattr(changes, "_row", fail_once)
    found = core_of(standin_mem).store.changes("default", None)
    assert ([row.position for row in found.rows], len(found.links)) == (list(range(25)), 24)
    assert standin.state()["faults"]["unavailable"] == 0
    assert_nothing_is_open(standin)


@pytest.mark.parametrize(("switch", "message"), [("conflict", "busy"), ("unavailable", "503")])
@pytest.mark.slow
def test_retries_are_bounded_and_writing_works_again_afterwards(standin, standin_config, switch, message):
    with AgentMemory(replace(standin_config, timeout=2), WordEmbedder(16)) as mem:
        mem.record_reward("here", "go", 1)
        standin.arm(**{switch: 10**6})
        with pytest.raises(StoreUnavailableError, match=message):
            mem.record_reward("here", "stay", 1)
        standin.reset()
        mem.record_reward("here", "run", 1)
        assert list(mem.reward.get_action_stats()) == ["go", "run"]
