"""Taking credentials out of nodes that are made already: stored turns, and chats that come as plain steps."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphmem import checks
from graphmem.chats.chat import ARGUMENTS, CUT, REPLY, USER, Heard
from graphmem.chats.credentials import Credentials, map_fields
from graphmem.chats.parts import Result
from graphmem.records.identity import digest, state_id
from graphmem.store.context_items import DIGESTS, Items, digests_of
from graphmem.store.documents import Node
from graphmem.store.nodes import observation_of
from graphmem.store.turns import StoredTurn, with_beside


def without_known(node: Node, credentials: Credentials) -> Node:
    """A stored turn without those credentials, which a later turn may have been the first to name."""
    if not credentials.known:
        return node

    def hide(text: str) -> str:
        return credentials.without_repeats(text, CUT)

    def hide_in_state(state: str) -> str:
        heard = Heard.in_state(state)
        hidden = Heard(hide(heard.user or ""), tuple(Result(hide(each.text)) for each in heard.results))
        return hide(state if hidden == heard else hidden.state())

    context = map_fields(json.loads(node.context), lambda _, v: hide(v) if isinstance(v, str) else v)
    return reworded(node, hide_in_state, context)


def hide_in_chat_steps(nodes: Sequence[Node]) -> None:
    """Change the new nodes whose states are a chat's. They keep their fingerprints, so a retry is known."""
    chats: dict[str, list[tuple[Node, dict[str, Any]]]] = defaultdict(list)
    for node in nodes:
        if node.state.startswith(USER):
            items = json.loads(node.context)
            said = {name: items[name] for name in (ARGUMENTS, REPLY) if name in items}
            chats[node.episode or node.id].append((node, said))
    for steps in chats.values():
        credentials = Credentials([[node.state, node.outcome, said] for node, said in steps])
        for node, said in steps:
            hidden = reworded(node, credentials.text, json.loads(node.context) | credentials.data(said))
            for name in Node.__slots__ if hidden is not node else ():
                setattr(node, name, getattr(hidden, name))


def reworded(node: Node, hide: Callable[[str], str], context: dict[str, Any]) -> Node:
    """With `hide` applied to its texts, and with that context. The node itself if nothing changes."""
    texts = hide(node.state), node.next_state and hide(node.next_state), hide(node.outcome)
    if texts == (node.state, node.next_state, node.outcome) and context == json.loads(node.context):
        return node
    new = replace(node, state=texts[0], next_state=texts[1], outcome=texts[2])
    new.context = checks.context_json(context)
    new.state_id = state_id(node.policy, new.state, node.state_key)
    new.observation_id = digest("observation", node.policy, observation_of(new))
    if new.next_state != node.next_state:
        new.next_state_id = state_id(node.policy, new.next_state, node.next_state_key)
    # The turn and its items are still to be recognised when they come again.
    was = StoredTurn.of(node)
    digests = {**digests_of(was.own, StoredTurn.of(new).own), **Items.of(node).digests}
    return with_beside(new, checksums=was.checksums, **({DIGESTS: digests} if digests else {}))
