from datetime import UTC, date, datetime, timedelta

import pytest

from graphmem import Forgotten, InvalidInputError, Step
from graphmem.episodes import erasure
from tests.support import spans
from tests.support.chats import CAREFUL, HASTY, store
from tests.support.internals import core_of

JUNE, TOMORROW = date(2025, 6, 1), datetime.now(UTC) + timedelta(days=1)


@pytest.fixture
def policy(policy):
    def step(id, month, episode=None, **context):
        return Step(id, "go", id=id, episode=episode, context=context, created_at=datetime(2025, month, 1))

    policy.record_steps(
        [
            *(step("old 1", 1, "old", by="ann"), step("old 2", 2, "old")),
            *(step("resumed 1", 1, "resumed", by="ann"), step("resumed 2", 6, "resumed")),
            *(step("loose old", 1), step("loose new", 7, by="ann")),
        ]
    )
    return policy


def left(mem):
    return {node.id for node in mem.reward.get_by_policy("default")}


@pytest.mark.parametrize(
    ("conditions", "episodes", "gone"),
    [
        ({"before": JUNE}, 1, {"old 1", "old 2", "loose old"}),
        ({"episodes": ["resumed", "unknown"]}, 1, {"resumed 1", "resumed 2"}),
        ({"context": {"by": "ann"}}, 2, {"old 1", "old 2", "resumed 1", "resumed 2", "loose new"}),
        ({"context": {"by": "ann"}, "before": JUNE}, 1, {"old 1", "old 2"}),
        ({"episodes": [], "before": JUNE}, 0, set()),
    ],
    ids=["age", "id", "context", "both", "no ids"],
)
def test_whole_episodes_go_and_a_dry_run_says_first_how_many(
    mem, policy, conditions, episodes, gone, monkeypatch
):
    monkeypatch.setattr(erasure, "_NODES_PER_WRITE", 2)
    before, expected = left(mem), Forgotten(episodes=episodes, nodes=len(gone))
    assert (policy.forget(**conditions, dry_run=True), left(mem)) == (expected, before)
    assert (policy.forget(**conditions), left(mem)) == (expected, before - gone)


def test_delete_where_takes_an_age_and_with_a_context_only_the_nodes_that_have_it(mem, policy):
    assert policy.delete_where(before=JUNE, context={"by": "ann"}, dry_run=True) == 1
    assert policy.delete_where(before=JUNE, context={"by": "ann"}) == 1
    assert policy.delete_where(before=datetime(2025, 6, 1, tzinfo=UTC)) == 2
    assert left(mem) == {"resumed 1", "resumed 2", "loose new"}


def test_no_condition_or_a_wrong_one_erases_nothing(mem, policy):
    for wrong in ({}, {"context": {}, "before": JUNE}, {"before": "yesterday"}, {"episodes": "old"}):
        with pytest.raises(InvalidInputError):
            policy.forget(**wrong)
    assert len(left(mem)) == 6


def test_a_lesson_is_as_old_as_its_last_feedback(mem):
    for id in ("used", "unused"):
        mem.experience.write("free disk space", id, id=id)
    between = datetime.now(UTC)
    mem.experience.feedback(["used"], 1)
    assert mem.policy("experience").forget(before=between) == Forgotten(episodes=0, nodes=1)
    assert [lesson.id for lesson in mem.experience.retrieve("free disk space")] == ["used"]


def test_nothing_of_a_forgotten_chat_or_trace_stays_in_a_record_or_an_answer(mem):
    shop = mem.policy("shop")
    shop.configure(holdout=0.001)
    mem.experience.write(CAREFUL[0]["content"], "Find the order first.")
    store(shop, *[(CAREFUL, 1), (HASTY, 0)] * 3)
    shop.advise(CAREFUL[:1], episode="never answered")
    shop.advise(CAREFUL[:3], episode="shown", lessons="experience")
    mem.record_traces(
        spans.request([*spans.traced(session="s"), *spans.traced([], trace=2, session="s")]), policy="shop"
    )
    mem.record_traces(spans.request(spans.traced([], trace=3, session="no model call")), policy="shop")
    assert len(core_of(mem).store.episodes_in_order("shop", limit=20)) == 10
    assert shop.judge(CAREFUL) and shop.report().episodes
    assert shop.forget(before=TOMORROW).episodes == 8
    assert core_of(mem).store.episodes_in_order("shop", limit=20) == []
    assert core_of(mem).store.episode_of_trace("shop", spans.trace_id(3)) is None
    assert (shop.judge(CAREFUL), shop.report().episodes, shop.advise(CAREFUL[:1], episode="x")) == (
        None,
        0,
        "",
    )
