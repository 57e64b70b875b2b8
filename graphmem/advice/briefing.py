"""An assessment in one or two sentences that change what a model would do.

A small model tends to call the first tool that a text names, even in a warning. So what to do comes first.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphmem.advice.audience import Audience
from graphmem.advice.narrator import Teller, deed_of
from graphmem.chats.actions import Deed
from graphmem.chats.chat import RESPOND, Chat, Heard, Turn
from graphmem.chats.credentials import Credentials
from graphmem.chats.quotes import code, listed
from graphmem.models.chats.calls import Calls, short_hash
from graphmem.models.chats.outcomes.assessment import Assessment, DeadEnd
from graphmem.models.chats.outcomes.options import GOOD, Option, Tally
from graphmem.models.chats.outcomes.ways_out import WayOut
from graphmem.models.chats.precedents import SAME_TOPIC
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, topic
from graphmem.replica.stored_chats import StoredChats
from graphmem.store.turns import StoredTurn, chat_of_turns

# Where agents write, an action is advised if it has this share of the score, or nearly all with one run alone.
_AGREED, _UNRIVALLED = 0.6, 0.95
# Two commands' errors that are this alike have one cause, whatever was run.
_SAME_ERROR = 0.9
# Those that are this alike differ in a name.
_SAME_KIND = 0.75
# Beside what to do, a warning is worth its words if so many like runs made that mistake.
_COMMON_MISTAKE = 4
# Beside a guess, a failing tool is named only if it has this share of the failures, since a name misleads.
_MOSTLY = 0.6
_MOST_NAMED, _MOST_EXAMPLES_TRIED = 3, 3


class _Case(NamedTuple):
    """A stored turn, at its `place` among the few turns of its run that the `teller` knows."""

    row: int
    teller: Teller
    place: int

    @property
    def turn(self) -> Turn:
        return self.teller.source.turns[self.place]

    @property
    def deed(self) -> Deed:
        """What it did, as it may be shown."""
        return self.teller.deed(self.place)


class Briefing:
    """What is said of one assessment to the agent of a `chat`, whose situation is `asked`."""

    def __init__(
        self, chats: StoredChats, audience: Audience, chat: Chat, asked: Situation, found: Assessment
    ) -> None:
        self._chats, self._audience, self._chat, self._asked, self._found = (
            chats,
            audience,
            chat,
            asked,
            found,
        )
        like = (row for option in found.options for row in option.rows.tolist())
        self._is_common = audience.vocabulary.beside(like)

    def next_step(self) -> list[str]:
        """What to do next and what to avoid, or nothing."""
        found = self._found
        failing = sorted(
            (each for each in found.options if each.is_failing), key=lambda each: -each.recent.failed
        )
        if found.way_out:
            return [self._way_out(found.way_out, failing)]
        option = found.candidates[0].option if found.candidates else None
        if option and self._is_worth_saying(option, failing) and (advice := self._advice(option)):
            is_common = bool(failing) and failing[0].recent.failed >= max(
                _COMMON_MISTAKE, option.recent.worked / 4
            )
            needs_a_reason = found.candidates[0].action == RESPOND
            return [advice, *self._warning(failing[:1] if is_common or needs_a_reason else [])]
        return list(self._warning(failing)) or list(self._dead_end(found.dead_end))

    def before(self, call: Calls) -> list[str]:
        """A warning of the one turn of `call`, which has not run yet, or nothing."""

        def is_the_call(option: Option) -> bool:
            settings = self._chats.calls(option.rows[:1]).settings[0]
            own = [pair for pair in settings.tolist() if pair[0] == option.argument != 0]
            return option.deed == call.deed[0] and all(pair in call.settings[0].tolist() for pair in own)

        return list(self._warning([o for o in self._found.options if o.is_failing and is_the_call(o)][:1]))

    def _is_worth_saying(self, option: Option, failing: Sequence[Option]) -> bool:
        found = self._found
        if option.cautious < GOOD or option.is_outdone:
            return False
        if found.candidates[0].action == RESPOND:
            return any(2 * each.recent.erred < each.recent.failed for each in failing)
        assert found.trust
        if found.trust.calls_decide or any(each.is_outdone for each in found.options):
            return True
        agreed = 0 if found.trust.only_calls else _AGREED if option.recent.worked > 1 else _UNRIVALLED
        return found.candidates[0].score >= agreed and option.recent.worked > option.recent.failed

    def _advice(self, option: Option) -> str | None:
        ratings = self._chats.ratings
        rows = option.rows[np.argsort(~ratings.succeeded[ratings.steps.episode[option.rows]], kind="stable")]
        cases = filter(None, map(self._case, rows[:_MOST_EXAMPLES_TRIED].tolist()))
        if (case := next(filter(self._carries_over, cases), None)) is None:
            return None
        deed, recent = case.deed, option.recent
        runs = _shares(option.tally.worked, option.tally.runs, recent.worked, recent.runs)
        if not deed.listed:
            return f"Reply to the user, with no tool call: that worked in {runs}."
        what = f"Run {deed.listed}" if deed.is_command else f"Call {self._named(case, option.argument)}"
        if not recent.worked:
            return f"{what} now: the like runs that did so went wrong only later."
        later = ", and the others went wrong later" * (recent.worked < recent.failed and not option.is_ending)
        after, failed = "after a like error, " * bool(self._asked.errors), self._failed_turn(case)
        is_retry = failed is not None and failed.action == case.turn.action
        example = case.teller.example(case.place, failed) if deed.is_command or is_retry else ""
        return f"{what} now: {after}it worked in {runs}{later}. {example}".rstrip()

    def _warning(self, failing: Sequence[Option]) -> Iterator[str]:
        if told := self._failures(failing):
            names, how = told
            yield f"Avoid {listed(names)}: {'they' if len(names) > 1 else 'it'} {how}."

    def _failures(self, failing: Sequence[Option]) -> tuple[list[str], str] | None:
        """The names of the first few of those options, and how they went. No run is counted twice."""
        named, seen = dict[str, Option](), set[int]()
        for option in failing[:_MOST_NAMED]:
            runs = set(self._chats.ratings.steps.episode[option.rows].tolist())
            if (
                seen.isdisjoint(runs)
                and (case := self._case(int(option.rows[0])))
                and self._carries_over(case)
            ):
                named.setdefault(self._named(case, option.argument), option)
                seen |= runs
        if not named:
            return None
        whole = Tally.total(option.tally for option in named.values())
        recent = Tally.total(option.recent for option in named.values())
        how = "gave an error" if whole.erred == whole.failed else "failed"
        return list(named), f"{how} in {_shares(whole.failed, whole.runs, recent.failed, recent.runs)}"

    def _dead_end(self, dead_end: DeadEnd | None) -> Iterator[str]:
        cases = filter(None, map(self._case, dead_end.rows[:_MOST_NAMED])) if dead_end else ()
        if names := [case.deed.listed for case in cases if case.deed.names and not case.deed.is_command]:
            assert dead_end
            yield f"{_share(dead_end.failed, dead_end.runs)} failed. They ended with {' or '.join(names)}."

    def _way_out(self, way: WayOut, failing: Sequence[Option]) -> str:
        case = None if way.row is None else self._case(way.row)
        tool = self._named(case, way.argument) if case else ""
        # A guess with a value that may not be shown is a guess of the tool.
        tool = tool if "{" in tool else code(Credentials().text(way.tool))
        if way.purpose == "step":
            return (
                f"Call {tool} first: {code(Credentials().text(way.refused or ''))} gave an error without it."
            )
        told = self._failures([each for each in failing[:1] if each.recent.failed >= _MOSTLY * way.failed])
        why = f"{told[0][0]} {told[1]}" if told else f"{_share(way.failed, way.runs)} failed"
        return (
            f"Call {tool} {'first, to learn more' if way.purpose == 'look' else 'now, as a guess'}: {why}."
        )

    def _named(self, case: _Case, argument: int) -> str:
        """A case's tools or programs, with the value of the argument whose name has that hash."""
        deed, calls = case.deed, case.turn.calls
        given = calls[0].arguments if argument and calls and isinstance(calls[0].arguments, dict) else {}
        setting = next((case.teller.setting(case.place, n) for n in given if short_hash(n) == argument), "")
        together = " together" * (len(deed.names) > 1 and not deed.is_command)
        return f"{deed.listed}{together}{setting}" or "replying with no tool call"

    def _carries_over(self, case: _Case) -> bool:
        """Whether what a case did bears on the asker.

        A tool does in any like situation, but a command only on the same topic or after the same error.
        """
        deed = deed_of(case.turn)
        if not deed.is_command:
            return True
        state = self._chats.revision.label(int(self._chats.ratings.steps.log.state[case.row]))
        shared = cosine(topic(self._asked.user), topic(Heard.in_state(state).user or ""))
        return bool(case.deed.names) and (shared >= SAME_TOPIC or self._shares_the_cause(case))

    def _shares_the_cause(self, case: _Case) -> bool:
        """Whether a case's error seems to have the same cause as the asker's.

        Likeness is not enough, since a shell's errors read alike whatever went wrong.
        """
        failed, seen = self._failed_turn(case), self._found.habit.likeness.seen[case.row]
        if failed is None or not self._chat.turns:
            return False
        if deed_of(failed) == deed_of(self._chat.turns[-1]):
            return True
        is_same_error = seen >= _SAME_ERROR and any(map(str.strip, self._asked.errors))
        return bool(is_same_error or (seen >= _SAME_KIND and self._mends_by_name(case)))

    def _mends_by_name(self, case: _Case) -> bool:
        """Whether a case's call uses a name from its error, so that the fix carries over to other names.

        An example is `pip install yaml` after "No module named yaml".
        """
        errors = Situation.of_chat(case.teller.source.before(case.place)).errors
        names = topic(" ".join(errors)) - topic(" ".join(self._asked.errors))
        return any(name in str(call.arguments).lower() for name in names for call in case.turn.calls)

    def _failed_turn(self, case: _Case) -> Turn | None:
        """The turn that led to a case's error, if it and the asker have one."""
        has_errors = case.place and self._asked.errors and self._found.habit.likeness.failed[case.row]
        return case.teller.source.turns[case.place - 1] if has_errors else None

    def _case(self, row: int) -> _Case | None:
        """`None` if another process has deleted the turn since."""
        revision, audience = self._chats.revision, self._audience
        turns = {at: StoredTurn.of(node) for at, node in revision.nodes(revision.turns_around(row)).items()}
        if row not in turns:
            return None
        mask = audience.mask([each.node for each in turns.values()], self._is_common)
        teller = Teller(
            chat_of_turns(list(turns.values())), mask, audience.examples != "none", self._chat.request
        )
        return _Case(row, teller, list(turns).index(row))


def _share(some: int, of: int) -> str:
    return f"{some} of {of} like run{'s' * (of != 1)}"


def _shares(some: int, of: int, lately: int, of_late: int) -> str:
    if of_late == of:
        return _share(some, of)
    return f"{lately} of the last {of_late} like run{'s' * (of_late != 1)}, and in {some} of all {of}"
