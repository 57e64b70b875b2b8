"""A chat's rating counts for the lessons that were retrieved for it: once, and anew if it is corrected.

The chat and its lessons are in two policies, so no write can reach both. The chat's record first notes what
is due, each lesson then takes that under a request id, and the record notes that it has.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from graphmem.episodes import updates
from graphmem.episodes.amendments import amend
from graphmem.lessons import memrl, trial
from graphmem.replica.core import Core
from graphmem.store.documents import EpisodeRecord, Head, Node
from graphmem.store.draws import Credit, Draw, draws_of, with_draws
from graphmem.store.lesson_facts import LessonFacts
from graphmem.store.nodes import now

_ALPHA = 0.3


def credit_lessons(core: Core, record: EpisodeRecord | None) -> None:
    """Give the chat's lessons its stored rating. If this is cut short, rating the chat again completes it.

    `record` may be from before the rating was stored.
    """
    if record is None or not draws_of(record):
        return
    while True:
        record = amend(core, record, partial(_with_credits_due, core))
        due = [draw for draw in draws_of(record) if draw.credit and draw.credit.is_due]
        if not (due and (turns := core.store.turns(record.policy, record.id, last=1))):
            return
        by_policy, lessons = defaultdict[str, list[Draw]](list), core.store.nodes([d.lesson for d in due])
        for draw in (each for each in due if each.lesson in lessons):
            by_policy[lessons[draw.lesson].policy].append(draw)
        for policy, draws in by_policy.items():
            # The first node tells this chat from others that had the same id.
            core.retrying(partial(_give, core, policy, draws, turns[0][0].id))
        record = amend(core, record, _settling(due))
        if all(each.credit and each.credit.rating == record.rating for each in draws_of(record)):
            return


def _with_credits_due(core: Core, record: EpisodeRecord) -> EpisodeRecord:
    """The record with its rating due to each lesson that has had another or none. What is due comes first."""
    draws, rating = draws_of(record), record.rating
    if rating is None or any(each.credit and each.credit.is_due for each in draws):
        return record
    # A chat that went on after its rating has had the same lessons drawn again.
    credited = {each.lesson for each in draws if each.credit}
    draws = [each for each in draws if each.credit or each.opening or each.lesson not in credited]
    new = [each.lesson for each in draws if not (each.credit or each.opening)]
    lessons = core.store.nodes(new) if new else {}
    heads = {policy: core.store.head(policy) for policy in {node.policy for node in lessons.values()}}

    def due(draw: Draw) -> Draw | None:
        if (credit := draw.credit) and credit.rating != rating:
            corrected = credit._replace(
                rating=rating, earlier=credit.rating, corrections=credit.corrections + 1
            )
            return draw._replace(credit=corrected._replace(is_due=True))
        if credit or draw.opening:
            return draw
        if (node := lessons.get(draw.lesson)) is None or node.initial_q is None:
            return None
        block = trial.open_block(LessonFacts.of(node).trial, draw.chance)
        return draw._replace(credit=Credit(rating, block, memrl.faded_by(node, heads[node.policy], now())))

    changed = list(filter(None, map(due, draws)))
    return record if changed == draws_of(record) else with_draws(record, changed)


def _settling(given: list[Draw]) -> Callable[[EpisodeRecord], EpisodeRecord]:
    def settled(draw: Draw) -> Draw:
        is_given = draw.credit and draw in given
        return draw._replace(credit=draw.credit._replace(is_due=False)) if draw.credit and is_given else draw

    return lambda record: with_draws(record, list(map(settled, draws_of(record))))


def _give(core: Core, policy: str, draws: list[Draw], chat: str) -> None:
    request_id = json.dumps(
        [chat, *((each.lesson, each.credit and each.credit.corrections) for each in draws)]
    )
    survey = core.store.survey(policy, node_ids=[each.lesson for each in draws], request_id=request_id)
    pairs = [(survey.nodes[each.lesson], each) for each in draws if each.lesson in survey.nodes]
    if pairs and not survey.request_seen:
        new = [_credited(node, survey.head, draw) for node, draw in pairs]
        updates.commit_rewrite(core, survey, [node for node, _ in pairs], new, request_id=request_id)


def _credited(node: Node, head: Head | None, draw: Draw) -> Node:
    """A copy of the lesson's node with that credit. Only a lesson that was shown gets MemRL's update."""
    assert draw.credit
    rating, block, faded, _, earlier, _ = draw.credit
    if draw.is_shown and earlier is None:
        node = memrl.after_feedback(node, head, rating, _ALPHA)
    elif draw.is_shown and earlier is not None:
        # As if the first rating had been right: later feedback has left this share of it.
        left = math.exp(min(faded + memrl.fading_of(_ALPHA) - LessonFacts.of(node).faded, 0))
        node = replace(node, reward=node.reward + _ALPHA * (rating - earlier) * left)
    facts = LessonFacts.of(node)
    if draw.chance < 1:
        counted = trial.counted(
            facts.trial, block, draw.chance, is_shown=draw.is_shown, rating=rating, instead_of=earlier
        )
        facts = facts._replace(trial=counted)
    return replace(node, lesson=facts.to_json())
