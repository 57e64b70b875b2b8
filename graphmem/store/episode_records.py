"""Making an episode's record from its nodes, and the digests by which an episode is known again.

Stores keep these digests, so their recipes may not change.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

from graphmem.chats.chat import Heard, Turn
from graphmem.chats.credentials import Credentials
from graphmem.records.identity import digest, normalized
from graphmem.store.documents import EpisodeRecord, Node, Tombstone
from graphmem.store.protocol import Store
from graphmem.store.turns import turn_and_items

_PAGE = 5000
_MULTIPLIER = 6_364_136_223_846_793_005
_NAMELESS = re.compile(r"run-[0-9a-f]{16}")


def new_version() -> int:
    """A random version, so that a record which is removed and made again never has its old one."""
    return int.from_bytes(os.urandom(6)) + 1


def extended(record: EpisodeRecord, nodes: Sequence[Node]) -> EpisodeRecord:
    """The record once those nodes are added at the episode's end."""
    if not record.size:
        record = replace(record, started_at=nodes[0].created_at, updated_at=nodes[0].created_at)
    record = ending_in(record, nodes[-1], record.size + len(nodes))
    record.updated_at = max(record.updated_at, *(node.created_at for node in nodes))
    if record.kind == "steps":
        *_, record.ending = endings_of_steps(record.ending, nodes)
    elif not record.opening:
        requests = filter(None, (Heard.in_state(node.state).user for node in nodes))
        record.opening = opening_of_chat(record.policy, next(requests, ""))
    return record


def ending_in(record: EpisodeRecord, last: Node, size: int) -> EpisodeRecord:
    """The record of the episode when it has `size` nodes, of which that is the last."""
    if record.kind == "steps":
        return replace(record, size=size, rating=last.final_reward)
    turn, items = turn_and_items(last)
    return replace(
        record,
        size=size,
        context=json.dumps(items, ensure_ascii=False),
        rating=rating_of(last),
        ending=ending_of(record.policy, size, last.state, turn),
    )


def rating_of(last: Node | None) -> float | None:
    """A chat's rating, by its last turn. One that came as steps may have it in `reward`."""
    return last.total_reward if last and (last.is_end or last.total_reward) else None


def opening_of_chat(policy: str, request: str) -> int:
    """The digest of a chat's first request, or 0 while it has none."""
    return digest("opening", policy, normalized(request)) if request.strip() else 0


def endings_of_steps(ending: int, nodes: Sequence[Node]) -> Iterator[int]:
    """After each of those steps, a digest of all that a planner's episode did.

    `ending` is that before them.
    """
    for node in nodes:
        ending = (ending * _MULTIPLIER + node.state_id + crc32(node.action.encode())) % 2**63
        yield ending


def ending_of(policy: str, size: int, state: str, turn: Turn) -> int:
    """The digest by which a chat of that size and last turn is found among the many that share a name."""
    return digest(
        "ending", policy, json.dumps([size, normalized(state), turn.action, turn.context], sort_keys=True)
    )


def name_of_nameless(policy: str, state: str, turn: Turn, items: Mapping[str, Any]) -> str:
    """The name of a logged chat that has no id, from its first state and turn, and its fields.

    It is the same for those as they were sent, and as they are stored without their credentials.
    """
    arguments = [call.arguments for call in turn.calls]
    said = [state, turn.action, turn.reply, arguments, dict(items)]
    text = json.dumps(Credentials(said).data(said), sort_keys=True).lower()
    return f"run-{digest('nameless', policy, text) % 2**64:016x}"


def is_nameless(name: str) -> bool:
    """Whether `name_of_nameless` made that name."""
    return bool(_NAMELESS.fullmatch(name))


def name_digest(policy: str, name: str) -> int:
    return digest("episode", policy, name)


def tombstone(policy: str, name: str, opening: int) -> Tombstone:
    """The digest of the opening covers the name, so that a tombstone does not tell what was asked."""
    return Tombstone(name_digest(policy, name), digest("forgotten", policy, f"{opening} {name}"))


def all_records(store: Store, policy: str) -> Iterator[EpisodeRecord]:
    after = None
    while page := store.episodes_in_order(policy, after=after, limit=_PAGE):
        yield from page
        after = page[-1].id
