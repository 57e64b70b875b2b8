"""An assessment in one or two sentences that change what a model would do.

A small model tends to call the first tool that a text names, even in a warning. So what to do comes first.
"""

from collections.abc import Sequence

import numpy as np

from graphmem.advice.past_calls import PastCalls
from graphmem.chats.chat import RESPOND
from graphmem.chats.credentials import Credentials
from graphmem.chats.quotes import code, listed
from graphmem.models.chats.calls import Calls
from graphmem.models.chats.outcomes.assessment import Assessment, Candidate
from graphmem.models.chats.outcomes.options import GOOD, Option, Tally
from graphmem.models.chats.outcomes.ways_out import WayOut
from graphmem.replica.stored_chats import StoredChats

# Where agents write, an action is advised with this share of the score, or nearly all if one run took it.
_AGREED, _UNRIVALLED = 0.6, 0.95
# Beside what to do, a warning is worth its words if so many like runs made that mistake.
_COMMON_MISTAKE = 4
# Beside a guess, a failing tool is named only if it has this share of the failures, since a name misleads.
_MOSTLY = 0.6
_MOST_NAMED, _MOST_EXAMPLES_TRIED = 3, 3
_PURPOSES = {"look": "first, to learn more", "step": "first, as a guess", "ending": "now, as a guess"}


class Briefing:
    """What is said of one assessment."""

    def __init__(self, chats: StoredChats, found: Assessment, past: PastCalls) -> None:
        self._chats, self._found, self._past = chats, found, past
        self._failing = sorted((o for o in found.options if o.is_failing), key=lambda o: -o.recent.failed)

    def next_step(self) -> list[str]:
        """What to do next and what to avoid, or nothing."""
        found = self._found
        first, way = found.first, found.way_out
        option = first.option if first else None
        if way and not (option and option.cautious >= GOOD and way.row is None):
            return [self._way_out(way)]
        if first and option and self._is_worth_saying(first, option) and (advice := self._advice(option)):
            is_reply = first.action == RESPOND
            least = 0 if is_reply else max(_COMMON_MISTAKE, option.recent.worked / 4)
            return [
                advice,
                *self._warning([each for each in self._failing[:1] if each.recent.failed >= least]),
            ]
        return [self._way_out(way)] if way else self._warning(self._failing) or self._dead_end()

    def before(self, call: Calls) -> list[str]:
        """A warning of the first turn of `call`, which has not run yet, or nothing."""

        def is_the_call(option: Option) -> bool:
            settings = self._chats.calls(option.rows[:1]).settings[0].tolist()
            own = [pair for pair in settings if pair[0] == option.argument != 0]
            return option.deed == call.deed[0] and all(pair in call.settings[0].tolist() for pair in own)

        return self._warning(list(filter(is_the_call, self._failing))[:1])

    def _is_worth_saying(self, first: Candidate, option: Option) -> bool:
        trust, recent = self._found.trust, option.recent
        if trust is None or option.cautious < GOOD or option.is_outdone:
            return False
        if first.action == RESPOND:
            return any(2 * each.recent.erred < each.recent.failed for each in self._failing)
        if trust.calls_decide or any(each.is_outdone for each in self._found.options):
            return True
        agreed = 0 if trust.only_calls else _AGREED if recent.worked > 1 else _UNRIVALLED
        return first.score >= agreed and recent.worked > recent.failed

    def _advice(self, option: Option) -> str | None:
        ratings, recent = self._chats.ratings, option.recent
        rows = option.rows[np.argsort(~ratings.succeeded[ratings.steps.episode[option.rows]], kind="stable")]
        calls = (self._past.at(row, option.argument) for row in rows[:_MOST_EXAMPLES_TRIED].tolist())
        if (call := next(filter(None, calls), None)) is None:
            return None
        runs = _shares(option.tally.worked, option.tally.runs, recent.worked, recent.runs)
        if not call.deed.listed:
            return f"Reply to the user, with no tool call: that worked in {runs}."
        # A value that may not be shown is no order, but the count is of that value.
        unshown = "" if call.shows_its_setting else call.setting
        what = f"{'Run' if call.deed.is_command else 'Call'} {call.name.removesuffix(unshown)} now"
        if not recent.worked:
            return None if option.is_ending else f"{what}: the like runs that did so went wrong only later."
        after = "after a like error, " * bool(self._past.asked.errors)
        later = ", and most others went wrong later" * (
            recent.worked < recent.failed and not option.is_ending
        )
        return f"{what}: {after}it worked{unshown} in {runs}{later}. {call.example}".rstrip()

    def _way_out(self, way: WayOut) -> str:
        call = None if way.row is None else self._past.at(way.row, way.argument)
        # A guess with a value that may not be shown is a guess of the tool.
        tool = call.name if call and call.shows_its_setting else code(Credentials().text(way.tool))
        if way.refused:
            return f"Call {tool} first: {code(Credentials().text(way.refused))} gave an error without it."
        names, how = self._failures([o for o in self._failing[:1] if o.recent.failed >= _MOSTLY * way.failed])
        why = f"{names[0]} {how}" if names and names != [tool] else f"{_share(way.failed, way.runs)} failed"
        return f"Call {tool} {_PURPOSES[way.purpose]}: {why}."

    def _warning(self, failing: Sequence[Option]) -> list[str]:
        names, how = self._failures(failing)
        return [f"Avoid {listed(names)}: {'they' if len(names) > 1 else 'it'} {how}."] if names else []

    def _failures(self, failing: Sequence[Option]) -> tuple[list[str], str]:
        """The names of the first few of those options, and how they went. No run is counted twice."""
        named, seen = dict[str, Option](), set[int]()
        for option in failing[:_MOST_NAMED]:
            runs = set(self._chats.ratings.steps.episode[option.rows].tolist())
            if seen.isdisjoint(runs) and (call := self._past.at(int(option.rows[0]), option.argument)):
                named.setdefault(call.name, option)
                seen |= runs
        if not named:
            return [], ""
        whole = Tally.total(option.tally for option in named.values())
        recent = Tally.total(option.recent for option in named.values())
        how = "gave an error" if whole.erred == whole.failed else "failed"
        return list(named), f"{how} in {_shares(whole.failed, whole.runs, recent.failed, recent.runs)}"

    def _dead_end(self) -> list[str]:
        if (end := self._found.dead_end) is None:
            return []
        calls = filter(None, map(self._past.at, end.rows))
        names = [call.name for call in calls if call.deed.names]
        if not 0 < len(names) <= _MOST_NAMED:
            return []
        return [f"{_share(end.failed, end.runs)} failed. They ended with {' or '.join(names)}."]


def _share(some: int, of: int) -> str:
    return f"{some} of {of} like run{'s' * (of != 1)}"


def _shares(some: int, of: int, lately: int, of_late: int) -> str:
    if of_late == of:
        return _share(some, of)
    return f"{lately} of the last {of_late} like run{'s' * (of_late != 1)}, and in {some} of all {of}"
