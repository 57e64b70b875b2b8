"""What is kept of a forgotten episode, so that it is known when it comes again: digests, and no text."""

import json
import re
from collections.abc import Iterator, Sequence

from graphmem import checks
from graphmem.chats.chat import Heard, Turn
from graphmem.errors import ConflictError
from graphmem.records.identity import digest
from graphmem.store.documents import EpisodeRecord, Node, Tombstone
from graphmem.store.episode_records import ending_of, endings_of_steps, is_nameless, name_digest, tombstone
from graphmem.store.protocol import Store
from graphmem.store.turns import TurnFacts, chat_of_turns, turns_among

_DERIVED = re.compile(r"(.+)(?:~[0-9a-f]{6}(?:-\d+)?|-[0-9a-f]{32})", re.DOTALL)


class ForgottenError(ConflictError):
    def __init__(self, episode: str) -> None:
        super().__init__(
            f"The chat {checks.quoted(episode)} was forgotten, so it is not stored. To store it again, call "
            "unforget with that id. Another chat may use the id.",
            field="episode",
        )


def tombstones_of(record: EpisodeRecord, nodes: Sequence[Node] = ()) -> set[Tombstone]:
    """The tombstones for an episode with those nodes, under its id and under the name that it came with.

    A chat is known by its opening, and by its traces. Other runs often start alike: a chat with no id of its
    own is known by its ending, and a planner's episode by all of its steps, with and without its time.
    """
    if record.kind == "steps":
        has_ended = bool(nodes) and nodes[-1].is_end and nodes[-1].final_reward is None
        marks = {record.ending + has_ended + moment for moment in (0, record.started_at)}
    else:
        marks = {record.ending if is_nameless(record.name) else record.opening}
        marks |= {mark_of_trace(record.policy, span.trace) for n in nodes if (span := TurnFacts.of(n).span)}
        if turns := turns_among(nodes):
            chat = chat_of_turns(turns)
            later = zip(chat.heard[1:], chat.turns[1:], strict=False)
            marks |= {mark_of_exchange(record.policy, heard, turn) for heard, turn in later if heard.user}
    return {tombstone(record.policy, name, mark) for name in {record.id, record.name} for mark in marks}


def tombstones_of_turns(record: EpisodeRecord, nodes: Sequence[Node]) -> set[Tombstone]:
    """For an imported session, a tombstone under each turn's id, which a fork's copy of that turn has too.

    Each points to the session's own tombstones, and counts only while those stand.
    """
    is_session = record.origin and "session_id" in json.loads(record.context)
    session = name_digest(record.policy, record.name)
    return {Tombstone(digest("turn", record.policy, node.id), session) for node in nodes if is_session}


def forgotten_turns(store: Store, policy: str, ids: Sequence[str]) -> set[str]:
    """Those of the ids that the turns of a forgotten session had."""
    by_digest = {digest("turn", policy, id): id for id in ids}
    if not (found := store.tombstones(policy, by_digest)):
        return set()
    standing = {each.name for each in store.tombstones(policy, {each.opening for each in found})}
    return {by_digest[each.name] for each in found if each.opening in standing}


def was_forgotten(record: EpisodeRecord, tombstones: set[Tombstone]) -> bool:
    """Whether the episode with that record, as an export has it, is among the forgotten."""
    if record.kind == "chat":
        return not tombstones.isdisjoint(tombstones_of(record))
    marks = (record.ending + record.started_at + has_ended for has_ended in (0, 1))
    return any(tombstone(record.policy, record.id, mark) in tombstones for mark in marks)


def tombstones_for_steps(name: str, nodes: Sequence[Node], *, is_dated: bool) -> Iterator[Tombstone]:
    """The tombstones of which any says that a table's episode, or its start, was forgotten."""
    endings, moment = list(endings_of_steps(0, nodes)), nodes[0].created_at if is_dated else 0
    return (tombstone(nodes[0].policy, name, mark + moment) for mark in (*endings, endings[-1] + 1))


def mark_of_exchange(policy: str, heard: Heard, turn: Turn) -> int:
    """The digest of a user's message and the turn that answered it, with which a trimmed copy may open."""
    return ending_of(policy, 0, Heard(heard.user).state(), turn)


def mark_of_trace(policy: str, trace: str) -> int:
    return digest("trace", policy, trace)


def names_to_unforget(policy: str, episode: str) -> set[int]:
    """The digests of that id and, if it is a derived one, of the name that it was derived from."""
    match = _DERIVED.fullmatch(episode)
    return {name_digest(policy, name) for name in (episode, *(match.groups() if match else ()))}
