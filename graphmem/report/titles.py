"""Titles that tell episodes apart in a list, even where their requests share a long preamble."""

from collections.abc import Collection
from os.path import commonprefix

from graphmem.report.excerpts import clipped
from graphmem.report.runs import Runs
from graphmem.store.turns import whole_chat

_TITLE = 200
# A shared start is a preamble if it is this long, and one in so many other openings has it.
_PREAMBLE, _ONE_IN = 70, 10
_LEAD = 30
# A greeting says nothing, so the user's messages before a chat's first few turns count.
_TURNS = 2
_COMPARED, _READ = 30, 20_000


def titles_of(runs: Runs, wanted: Collection[int]) -> dict[int, str]:
    """Each run's opening, less the middle of a preamble that it shares with those or with other runs."""
    if not wanted:
        return {}
    sample = range(0, runs.size, -(-runs.size // _COMPARED))
    openings = _openings(runs, {*wanted, *sample})
    others = {openings[run] for run in (*sample, *list(wanted)[:_COMPARED])}
    return {run: _title(openings[run], others - {openings[run]}) for run in wanted}


def _title(opening: str, others: set[str]) -> str:
    """
    >>> rules = "You are a careful agent. " * 4
    >>> _title(rules + "Fix the parser.", {rules + "Fix the printer."})
    'You are a careful agent. You … parser.'
    """
    shared = sorted(len(commonprefix([opening, other])) for other in others)  # noqa: RUF071
    length = shared[-max(1, len(shared) // _ONE_IN)] if shared else 0
    if length < _PREAMBLE:
        return clipped(opening, _TITLE)
    start = max(opening.rfind(" ", 0, length) + 1, length - _LEAD)
    return clipped(f"{opening[:_LEAD].rsplit(' ', 1)[0]} … {opening[start : start + _TITLE]}", _TITLE)


def _openings(runs: Runs, chosen: set[int]) -> dict[int, str]:
    """A chat's first messages, which its states have only the start of, or another run's first state."""
    places = {run: runs.places(run)[:_TURNS].tolist() for run in chosen if runs.is_chat[run]}
    nodes = runs.nodes(place for own in places.values() for place in own if runs.is_turn[place])
    messages = runs.store.messages([node.id for node in nodes.values()]) if nodes else {}

    def opening(run: int) -> str:
        chat = whole_chat([nodes[place] for place in places.get(run, ()) if place in nodes], messages)
        said = " / ".join(text[:_READ] for heard in chat.heard[:_TURNS] for text in heard.messages if text)
        return " ".join((said or runs.opening(run))[:_READ].split())

    return {run: opening(run) for run in chosen}
