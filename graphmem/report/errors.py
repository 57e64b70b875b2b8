"""The errors that recur in chats, and what got past them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from graphmem.advice.narrator import Teller, deed_of
from graphmem.chats.commands import command_of
from graphmem.chats.masks import GAP
from graphmem.chats.quotes import code
from graphmem.models.chats.error_kinds import kinds, telling_lines
from graphmem.models.chats.traits import FAILED, REPLY, error_of, signature
from graphmem.records.report_parts import RecurringError
from graphmem.replica.vocabulary import MOST_LIKE_STEPS
from graphmem.report import excerpts
from graphmem.report.keys import key
from graphmem.report.mends import Mends
from graphmem.report.runs import Runs
from graphmem.store.turns import chat_of_turns
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask

_LEAST_RUNS = 2
_TURNS_PAST = 4
# A turn is read for each, to find those that differ in a name alone.
_MOST_COMPARED = 1000


def error_kinds(runs: Runs) -> Ints:
    """For each place, the kind of its error, or 0 if it has none.

    Errors that differ only in names are of one kind, which is known by the checksum of its commonest error.
    """
    codes, places, inverse, counts = np.unique(
        runs.error, return_index=True, return_inverse=True, return_counts=True
    )
    commonest = np.argsort(-counts, kind="stable")
    commonest = commonest[codes[commonest] != 0][:_MOST_COMPARED].tolist()
    turns, signatures = excerpts.turns_at(runs, places[commonest].tolist()), {}
    # Where no results were kept beside a turn, the next one's state has them.
    bare = [place + 1 for place, each in turns.items() if not each.after]
    turns |= excerpts.turns_at(runs, (p for p in bare if p < runs.starts[runs.run[p - 1] + 1]))
    for at, place in zip(commonest, places[commonest].tolist(), strict=True):
        if place in turns:
            chat = chat_of_turns([turns[each] for each in (place, place + 1) if each in turns])
            if error := error_of(chat.turns[0], chat.heard[1]):
                signatures[at] = signature(chat.turns[0], *error)
    compared = np.array(list(signatures), np.int64)
    codes[compared] = codes[compared[kinds(list(signatures.values()))]]
    return codes[inverse]


def recurring_errors(runs: Runs, kind: Ints, chosen: Mask, most: int, mends: Mends) -> list[RecurringError]:
    """Up to `most` errors that recur in the `chosen` runs, with those in the most episodes first."""
    places = np.flatnonzero((kind != 0) & chosen[runs.run])
    pairs = arrays.distinct(runs.run[places] << 33 | kind[places])
    found, episodes = np.unique(pairs & (2**33 - 1), return_counts=True)
    order = np.argsort(-episodes, kind="stable")[:most]
    return [
        error
        for each in found[order[episodes[order] >= _LEAST_RUNS]].tolist()
        for error in _error(runs, each, places[kind[places] == each], mends)
    ]


def _error(runs: Runs, kind: int, places: Ints, mends: Mends) -> Iterator[RecurringError]:
    """Yield the description of the error of one `kind`, or nothing if its turns were deleted meanwhile."""
    # It is the last time in a run that shows what got past it.
    lasts = places[np.diff(runs.run[places], append=-1) != 0]
    mending = _mending(runs, lasts, mends.is_stopped)
    is_past = mending >= 0
    usual = excerpts.commonest(mending[is_past], runs.deed)
    read = excerpts.to_read(
        runs, lasts, np.lexsort((-lasts, ~runs.succeeded[runs.run[lasts]], ~np.isin(mending, usual)))
    )
    like = [*excerpts.like_rows(runs, usual)[: MOST_LIKE_STEPS // 2], *excerpts.like_rows(runs, lasts)]
    is_common = runs.audience.vocabulary.beside(like)
    if not (found := excerpts.teller_at(runs, read[0], is_common)):
        return
    teller, at = found
    chat = teller.source
    if not (error := error_of(chat.turns[at], chat.heard[at + 1])):
        return
    call, result = error
    tool = teller.mask.credentials.text(call.name if call else chat.turns[at].action)
    message = excerpts.clipped(teller.mask.prose("\n".join(telling_lines(result.text)[:3])))
    message = message if teller.has_examples and message != GAP else ""
    met = mends.at(places)
    mended = [run for run, (_, meeting) in met.items() if meeting.ways]
    # A tool's fix is told with its arguments, which the turns at hand show better.
    fix = mends.fix(list(met.values())) if not len(usual) or (call and command_of(call)) else None
    if (
        not fix
        and len(usual)
        and (later := at + int(mending[lasts == read[0]][0]) - read[0]) < len(chat.turns)
    ):
        fix = _fix(teller, at, later, len(usual))
    yield RecurringError(
        description=f"{code(tool)} fails" + f": {message}" * bool(message),
        action=tool,
        message=message,
        count=len(places),
        episodes=len(lasts),
        recovered=int((is_past | np.isin(runs.run[lasts], mended)).sum()),
        turns=sum(
            max(times, met[run][1].turns if run in met else 0)
            for run, times in Counter(runs.run[places].tolist()).items()
        ),
        fix=fix,
        examples=excerpts.ids_at(runs, read),
        excerpts=excerpts.excerpts(runs, read, is_common),
        key=key("error", kind),
    )


def _mending(runs: Runs, places: Ints, is_stopped: Mask) -> Ints:
    """For the error at each place, the place of the turn that got past it, or -1 if its run did not.

    That turn is the first call that worked soon after the error, or else the first reply.
    """
    later = places[:, None] + np.arange(1, _TURNS_PAST + 1)
    is_fine = later < runs.starts[runs.run[places] + 1, None]
    later = np.minimum(later, len(runs.run) - 1)
    is_fine &= (runs.status[later] != FAILED) & ~is_stopped[later]
    is_call = is_fine & (runs.deed[later] != REPLY)
    is_past = runs.succeeded[runs.run[places]] | (
        is_call & (runs.deed[later] == runs.deed[places, None])
    ).any(axis=1)
    first = np.where(is_call.any(axis=1), is_call.argmax(axis=1), is_fine.argmax(axis=1))
    return np.where(is_past & is_fine.any(axis=1), later[np.arange(len(places)), first], -1)


def _fix(teller: Teller, failed: int, mended: int, count: int) -> str:
    before, turn, again = teller.source.turns[failed], teller.source.turns[mended], ""
    if deed_of(turn) == deed_of(before):
        is_same = [call.arguments for call in turn.calls] == [call.arguments for call in before.calls]
        again = " again" if is_same or not turn.calls[0].arguments else " again, with other arguments"
    return f"Of those, {count:,} next {teller.deed(mended)}{again}. {teller.example(mended, before)}".rstrip()
