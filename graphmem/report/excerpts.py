"""Builds the names and excerpts of a report, masked so that the report may be sent to others."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from graphmem.advice.narrator import Teller, deed_of
from graphmem.chats.actions import Deed
from graphmem.chats.chat import Heard, Turn
from graphmem.chats.commands import command_of
from graphmem.chats.identifiers import shown_name
from graphmem.chats.masks import GAP, QUOTED, Mask
from graphmem.chats.quotes import one_line
from graphmem.chats.results import is_error
from graphmem.chats.words import words_in
from graphmem.models.chats.traits import code_of, uses_of
from graphmem.models.steps import NO_EPISODE
from graphmem.records.figures import figure
from graphmem.replica.vocabulary import MOST_LIKE_STEPS, IsCommon
from graphmem.report.runs import Runs
from graphmem.store.documents import Node
from graphmem.store.turns import StoredTurn, chat_around
from graphmem.values.arrays import Ints

_EXAMPLES = 5
_EXCERPTS = 3
_LINE = 240
_TURNS_BEFORE, _TURNS_AFTER = 1, 2


def turns_at(runs: Runs, places: Iterable[int]) -> dict[int, StoredTurn]:
    return {place: StoredTurn.of(node) for place, node in runs.nodes(places).items()}


def like_rows(runs: Runs, places: Ints) -> list[int]:
    """The log's rows for an even sample of `places`, at most one for each run. `places` must be ascending."""
    firsts = runs.firsts(places)
    return list(runs.rows[firsts[:: -(-len(firsts) // MOST_LIKE_STEPS) or 1]].tolist())


def common_at(runs: Runs, places: Ints) -> IsCommon:
    """A test for the words that are common in the policy, or among the steps at the ascending `places`."""
    return runs.audience.vocabulary.beside(like_rows(runs, places))


def deeds_at(runs: Runs, places: Iterable[int]) -> dict[int, Deed]:
    def shown(place: int, stored: StoredTurn) -> Deed:
        is_common = common_at(runs, np.flatnonzero(runs.deed == runs.deed[place]))
        return runs.audience.mask([stored.node], is_common).deed(deed_of(stored.turn), stored.turn)

    return {place: shown(place, stored) for place, stored in turns_at(runs, places).items()}


def names_of_uses(runs: Runs, codes: Collection[int]) -> dict[int, Deed]:
    """The masked deed that each of the checksums `codes` stands for.

    No name is kept with its checksum, so each is read from a turn that has it.
    """
    uses, names = np.flatnonzero(np.isin(runs.used, list(codes))), {}
    found, firsts = np.unique(runs.used[uses], return_index=True)
    places = runs.use_place[uses[firsts]].tolist()
    turns = turns_at(runs, places)
    for code, place in zip(found.tolist(), places, strict=True):
        stored = turns.get(place)
        if stored and (deed := next((d for d, _ in uses_of(stored.turn) if code_of(d) == code), None)):
            is_common = common_at(runs, runs.use_place[uses[runs.used[uses] == code]])
            names[code] = runs.audience.mask([stored.node], is_common).deed(deed, stored.turn)
    return names


def state_labels(runs: Runs, states: Sequence[int]) -> dict[int, str]:
    """The masked label of each of a planner's `states`. It is a gap if none of the text may be shown."""
    if runs.settings.examples == "none":
        return dict.fromkeys(states, GAP)
    log, size = runs.steps.log, len(runs.rows)
    named = np.append(log.state[runs.rows], log.next[runs.rows])
    mentions = np.flatnonzero(np.isin(named, states))
    like = {state: like_rows(runs, np.sort(mentions[named[mentions] == state] % size)) for state in states}
    sources = runs.audience.sources([rows[0] for rows in like.values() if rows])

    def label(state: int) -> str:
        if not like[state] or not (source := sources.get(like[state][0])):
            return GAP
        is_common = runs.audience.vocabulary.beside(like[state])
        return runs.audience.mask([source.step], is_common, source.users).state(runs.table.label(state))

    return {state: label(state) for state in states}


def action_label(runs: Runs, action: str) -> str:
    return shown_name(runs.settings.examples, action[:QUOTED])


def commonest(places: Ints, codes: Ints) -> Ints:
    """Those `places` that have the commonest value of `codes` among them."""
    found, counts = np.unique(codes[places], return_counts=True)
    return places[codes[places] == found[counts.argmax()]] if len(places) else places


def to_read(runs: Runs, places: Ints, order: Ints) -> list[int]:
    """Choose a few of `places`, which are each in another run, as examples to read.

    They are taken in `order`, except that a new task comes before more of the same.
    """
    places = places[order]
    places = places[runs.episode[runs.run[places]] != NO_EPISODE]
    is_new = np.zeros(len(places), bool)
    is_new[np.unique(runs.tasks[runs.run[places]], return_index=True)[1]] = True
    return list(places[np.argsort(~is_new, kind="stable")][:_EXAMPLES].tolist())


def ids_at(runs: Runs, places: list[int]) -> list[str]:
    return [str(runs.id(runs.run[place])) for place in places]


def teller_at(runs: Runs, place: int, is_common: IsCommon) -> tuple[Teller, int] | None:
    """A `Teller` for the chat at `place`, and the index of that turn in it; `None` if the chat is gone."""
    nodes = runs.store.nodes_of_episodes(runs.policy, ids_at(runs, [place]))
    if not (found := chat_around(nodes, runs.table.ids[runs.rows[place]])):
        return None
    return Teller(found[0], runs.audience.mask(nodes, is_common), runs.settings.examples != "none"), found[1]


def clipped(text: str, length: int = _LINE) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def numbered(labels: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the label of each (kind, label) pair, with a number after repeats, which masking can cause."""
    seen = Counter[tuple[str, str]]()
    for each in labels:
        seen[each] += 1
        yield each[1] + f" {seen[each]}" * (seen[each] > 1)


def item_label(runs: Runs, name: str, value: Any) -> str:
    if value is None:
        return "(none)"
    text = value if isinstance(value, str) else json.dumps(value)
    return clipped(
        shown_name(runs.settings.examples, text, "user" if name == runs.settings.user_key else name)
    )


def excerpts(runs: Runs, places: list[int], is_common: IsCommon) -> list[str]:
    """For each of the first few `places`, a masked text of the steps around it, with an arrow at its own."""
    found = []
    for place in places[:_EXCERPTS] if runs.settings.examples != "none" else ():
        run = runs.run[place]
        nodes = runs.nodes(runs.places(run).tolist())
        mask = runs.audience.mask(list(nodes.values()), is_common)
        rating = f"rated {figure(runs.rating[run])}" if runs.is_rated[run] else "not rated"
        lines = (_of_chat if runs.is_turn[place] else _of_steps)(runs, place, nodes, mask)
        found.append("\n".join([f"Episode {_episode_name(runs, run, nodes, mask)}, {rating}", *lines]))
    return found


def _episode_name(runs: Runs, run: int, nodes: dict[int, Node], mask: Mask) -> str:
    """A run's id as a report may show it.

    It is a gap if it contains a hidden word of the user's or the run's.
    """
    name = clipped(shown_name(runs.settings.examples, str(runs.id(run))))
    if mask.allows is None or mask.names_no_user:
        return name
    user = str(runs.contexts([run])[0].get(runs.settings.user_key, ""))
    said = {word for node in nodes.values() for word in words_in(f"{user}\n{node.state}\n{_arguments(node)}")}
    parts = (word for word in said if len(word) > 2 and word in name.lower())
    return name if all(map(mask.allows, parts)) else GAP


def _arguments(node: Node) -> str:
    return one_line([call.arguments for call in StoredTurn.of(node).turn.calls])[:QUOTED]


def _window(at: int, size: int) -> range:
    return range(max(at - _TURNS_BEFORE, 0), min(at + 1 + _TURNS_AFTER, size))


def _of_chat(runs: Runs, place: int, nodes: dict[int, Node], mask: Mask) -> Iterable[str]:
    if not (found := chat_around(list(nodes.values()), runs.table.ids[runs.rows[place]])):
        return
    chat, at = found
    window = _window(at, len(chat.turns))
    if window.start:
        yield from (f"  User: {clipped(mask.prose(chat.request))}", "  …")
    for number in window:
        if user := chat.heard[number].user:
            yield f"  User: {clipped(mask.prose(user))}"
        yield from _said(chat.turns[number], chat.heard[number + 1], mask, "→" if number == at else " ")
    yield from ["  …"] * (window.stop < len(chat.turns))


def _said(turn: Turn, after: Heard, mask: Mask, mark: str) -> Iterable[str]:
    if not turn.calls:
        yield f"{mark} Agent: {clipped(mask.reply(turn.reply))}"
    for call in turn.calls[:3]:
        command = command_of(call)
        arguments = mask.command(command) if command else one_line(mask.arguments(call.arguments, call.name))
        yield f"{mark} Call: {clipped(f'{mask.credentials.text(call.name)} {arguments}')}"
    for result in after.results[:3]:
        yield f"  {'Error' if is_error(result) else 'Result'}: {clipped(mask.prose(result.text))}"


def _of_steps(runs: Runs, place: int, nodes: dict[int, Node], mask: Mask) -> Iterable[str]:
    own = runs.places(runs.run[place])
    for at in own[_window(place - own[0], len(own))].tolist():
        if node := nodes.get(at):
            state, action = clipped(mask.state(runs.state(at))), clipped(action_label(runs, node.action))
            yield f"{'→' if at == place else ' '} {state}: {action} ({figure(node.total_reward)})"
