"""The names and texts of a report, which others may be sent: masked as examples are."""

import json
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.chats.commands import command_of
from graphmem.chats.credentials import Credentials
from graphmem.chats.deeds import Deed
from graphmem.chats.personal import Masking, data_of, shown_name
from graphmem.chats.quoting import one_line
from graphmem.chats.results import is_error
from graphmem.engine.reports.review.runs import Runs
from graphmem.engine.runtime.turns import StoredTurn, chat_around
from graphmem.insights.wording import figure
from graphmem.learning.review.traits import code_of, uses_of
from graphmem.learning.steps import NO_EPISODE
from graphmem.values.arrays import Ints

_EXAMPLES = 5
_EXCERPTS = 3
_LINE = 240
_TURNS_BEFORE, _TURNS_AFTER = 1, 2


def turns_at(runs: Runs, places: Iterable[int]) -> dict[int, StoredTurn]:
    return {place: StoredTurn.of(node) for place, node in runs.nodes(places).items()}


def deeds_at(runs: Runs, places: Iterable[int]) -> dict[int, Deed]:
    return {place: Deed.of(each.turn, Credentials().text) for place, each in turns_at(runs, places).items()}


def names_of_uses(runs: Runs, codes: Collection[int]) -> dict[int, Deed]:
    """No name is kept with its checksum, so each is read from a turn that has it."""
    uses = np.flatnonzero(np.isin(runs.used, list(codes)))
    places = runs.use_place[uses[np.unique(runs.used[uses], return_index=True)[1]]]
    deeds = (deed for each in turns_at(runs, places.tolist()).values() for deed, _ in uses_of(each.turn))
    return {code_of(deed): deed._replace(names=tuple(map(Credentials().text, deed.names))) for deed in deeds}


def commonest(places: Ints, codes: Ints) -> Ints:
    """Those of the places that have the commonest code."""
    found, counts = np.unique(codes[places], return_counts=True)
    return places[codes[places] == found[counts.argmax()]] if len(places) else places


def to_read(runs: Runs, places: Ints, order: Ints) -> list[int]:
    """A few of the places, one for a run, by that order. Other tasks come before more of the same."""
    places = places[order]
    places = places[runs.episode[runs.run[places]] != NO_EPISODE]
    is_new = np.zeros(len(places), bool)
    is_new[np.unique(runs.tasks[runs.run[places]], return_index=True)[1]] = True
    return list(places[np.argsort(~is_new, kind="stable")][:_EXAMPLES].tolist())


def ids_at(runs: Runs, places: list[int]) -> list[str]:
    return [str(runs.id(runs.run[place])) for place in places]


def chat_at(runs: Runs, place: int) -> tuple[Chat, int] | None:
    nodes = runs.store.nodes_of_episodes(runs.policy, ids_at(runs, [place]))
    return chat_around(nodes, runs.table.ids[runs.rows[place]])


def masking_of(runs: Runs, *source: object) -> Masking:
    return Masking(runs.settings.examples, "", *source)


def clipped(text: str, length: int = _LINE) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def item_label(runs: Runs, name: str, value: Any) -> str:
    if value is None:
        return "(none)"
    return clipped(
        shown_name(runs.settings.examples, value if isinstance(value, str) else json.dumps(value), name)
    )


def excerpts(runs: Runs, places: list[int]) -> list[str]:
    """Of each episode, the steps around that place, which an arrow marks."""
    found = []
    for place in places[:_EXCERPTS] if runs.settings.examples != "none" else ():
        run = runs.run[place]
        rating = f"rated {figure(runs.rating[run])}" if runs.is_rated[run] else "not rated"
        lines = _of_chat(runs, place) if runs.is_turn[place] else _of_steps(runs, place)
        name = clipped(shown_name(runs.settings.examples, str(runs.id(run))))
        found.append("\n".join([f"Episode {name}, {rating}", *lines]))
    return found


def _window(at: int, size: int) -> range:
    return range(max(at - _TURNS_BEFORE, 0), min(at + 1 + _TURNS_AFTER, size))


def _of_chat(runs: Runs, place: int) -> Iterable[str]:
    if not (found := chat_at(runs, place)):
        return
    (chat, at), masking = found, masking_of(runs, *data_of(found[0]))
    window = _window(at, len(chat.turns))
    if window.start:
        yield from (f"  User: {clipped(masking.text(chat.request))}", "  …")
    for number in window:
        if user := chat.heard[number].user:
            yield f"  User: {clipped(masking.text(user))}"
        yield from _said(chat.turns[number], chat.heard[number + 1], masking, "→" if number == at else " ")
    yield from ["  …"] * (window.stop < len(chat.turns))


def _said(turn: Turn, after: Heard, masking: Masking, mark: str) -> Iterable[str]:
    if not turn.calls:
        yield f"{mark} Agent: {clipped(masking.text(turn.reply))}"
    for call in turn.calls[:3]:
        command = command_of(call)
        arguments = masking.text(command) if command else one_line(masking.data(call.arguments))
        yield f"{mark} Call: {clipped(f'{Credentials().text(call.name)} {arguments}')}"
    for result in after.results[:3]:
        yield f"  {'Error' if is_error(result) else 'Result'}: {clipped(masking.text(result.text))}"


def _of_steps(runs: Runs, place: int) -> Iterable[str]:
    own = runs.places(runs.run[place])
    nodes = runs.nodes(own[_window(place - own[0], len(own))].tolist())
    masking = masking_of(runs, *(node.state for node in nodes.values()))
    for at, node in nodes.items():
        state, action = (clipped(masking.text(text)) for text in (runs.state(at), node.action))
        yield f"{'→' if at == place else ' '} {state}: {action} ({figure(node.total_reward)})"
