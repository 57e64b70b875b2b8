import pytest

from graphmem import GraphmemError, InvalidInputError, Question, Step


@pytest.fixture
def on_call(policy):
    policy.record_steps(
        [
            Step("memory is leaking", "restart", 1, episode="1", next_state="crash at peak time"),
            Step("memory is leaking", "debug", -1, episode="2"),
            Step("leak found", "patch", 5, episode="2", terminated=True),
        ]
    )
    return policy


def answers(asked):
    text = "memory is leaking"
    return (
        asked.rank_actions(text),
        asked.plan(text),
        asked.successors(text),
        asked.value_backup().value(text),
    )


def test_a_snapshot_answers_as_of_when_it_was_taken(on_call):
    before, snapshot = answers(on_call), on_call.snapshot()
    on_call.record_steps([Step("memory is leaking", "roll back", 50)])
    on_call.episode("2").finish(-20)
    assert answers(snapshot) == before
    assert all(now != then for now, then in zip(answers(on_call), before, strict=True))


def test_a_limit_gives_the_first_of_the_whole_answer(on_call):
    text = "memory is leaking"
    assert on_call.rank_actions(text, limit=1) == on_call.rank_actions(text)[:1]
    assert on_call.successors(text, depth=2, limit=2) == on_call.successors(text, depth=2)[:2]
    assert len(on_call.successors(text, depth=2)) == 3 and on_call.rank_actions(text, limit=0) == []


def test_a_backup_finds_a_state_as_worded_or_else_the_nearest(on_call):
    backup = on_call.value_backup()
    assert backup.state("memory is leaking").value == 3.75
    assert backup.state("crash at peak time").value == 0
    assert backup.state("memory is leaking fast") is None
    assert backup.state("memory is leaking fast", nearest=True) == backup.state("memory is leaking")


def test_a_backups_states_come_in_pages_with_their_actions_and_moves(on_call):
    backup = on_call.value_backup()
    (first,) = backup.states(limit=1)
    states = [first, *backup.states(after=first.id)]
    assert sorted(state.text for state in states) == ["leak found", "memory is leaking"]
    states.append(backup.state("crash at peak time"))
    assert backup.actions(states) == [*(on_call.rank_actions(state.text) for state in states[:2]), []]
    assert backup.moves(states) == [on_call.successors(state.text) for state in states]


def test_a_bad_call_names_its_field(on_call):
    backup = on_call.value_backup()
    for field, call in [
        ("limit", lambda: on_call.rank_actions("s", limit=-1)),
        ("limit", lambda: on_call.successors("s", limit="1")),
        ("after", lambda: backup.states(after="leak found")),
        ("nearest", lambda: backup.state("s", nearest="yes")),
        ("states", lambda: backup.actions(["leak found"])),
        ("states", lambda: backup.moves(backup.state("leak found"))),
    ]:
        with pytest.raises(GraphmemError, match=field) as raised:
            call()
        assert raised.value.field == field


@pytest.mark.parametrize(
    "limit", [{"avoid": ["debug"]}, {"avoid_states": ["leak found"]}, {"where": {"a": 1}}]
)
def test_a_call_that_cannot_heed_a_questions_limit_refuses_it(mem, on_call, limit):
    question = Question("memory is leaking", **limit)
    for call in (on_call.value_backup().value, on_call.find_episodes, mem.reward.get_best_action):
        with pytest.raises(InvalidInputError, match="cannot take a Question with") as caught:
            call(question)
        assert caught.value.field in limit
