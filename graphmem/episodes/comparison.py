"""Whether what is sent is what is stored.

Stored texts lack credentials and the middles of huge texts, and agents shorten old results to save context.
"""

import re
from enum import Enum
from typing import Any

from graphmem.chats.chat import CUT, Heard, Turn
from graphmem.chats.credentials import HIDDEN, may_stand_for
from graphmem.chats.parts import Result
from graphmem.chats.results import as_stopped, did_not_run, gist
from graphmem.chats.terminal import plain_text
from graphmem.episodes.redaction import GAP

_LEFT_OUT = r"(?:clear|omit|truncat|remov|elid|redact|prun|trimm|compact|shorten|snip|dropp|offload|mask)\w*"
_OUTPUT = r"(?:output|result|content|observation|response|lines?|char\w*|tokens?|context)"
_PLACEHOLDER = re.compile(
    rf"[\s.…*-]*|[\[<(][\s.…]*(?!true|false|null)[a-z][^\n\"<>]*[\]>)]\.?|{_LEFT_OUT}\.?"
    rf"|.*\b{_OUTPUT}\b.*\b{_LEFT_OUT}.*|.*\b{_LEFT_OUT}.*\b{_OUTPUT}\b.*",
    re.IGNORECASE,
)
_LONGEST_PLACEHOLDER = 200
_CUT_MARK = re.compile(
    rf"\.\.\.|…|[\[<(][^\n\[<(]{{0,40}}\b{_LEFT_OUT}[^\n\]>)]{{0,80}}[\]>)]", re.IGNORECASE
)
# A result that is cut still has this many characters of one of its ends.
_KEPT = 16

Results = tuple[Result, ...]


class Relation(Enum):
    """How what a sent chat heard at one place compares with what is stored there."""

    SAME = "the same"
    MORE = "the same, and then more"
    LESS = "only its start"
    OTHER = "something else"


def is_same_text(stored: str, sent: str, *, is_partial: bool = False) -> bool:
    """With `is_partial`, the stored text may be only the start of the one that was sent."""
    if stored == sent:
        return True
    if HIDDEN in sent and may_stand_for(sent, stored):
        return True
    is_cut = is_partial and (len(stored) >= CUT or (HIDDEN in stored and len(sent) > CUT))
    return may_stand_for(stored.replace(GAP, HIDDEN), sent, is_cut=is_cut)


def is_same_turn(stored: Turn, sent: Turn) -> bool:
    if len(stored.calls) != len(sent.calls) or not is_same_text(stored.reply, sent.reply):
        return False
    pairs = zip(stored.calls, sent.calls, strict=True)
    return all(
        b.name in (a.name, *stored.former) and _is_same_data(a.arguments, b.arguments) for a, b in pairs
    )


def relation(stored: Heard, sent: Heard, *, is_partial: bool, led_to_same_turn: bool = False) -> Relation:
    """Compare two stretches between turns. Results that were cleared or shortened count as the same."""
    if stored == sent:
        return Relation.SAME
    users, results = (stored.messages, sent.messages), (stored.results, sent.results)
    if is_partial:  # Only the last of each kind is sure to have been kept.
        users, results = (users[0][-1:], users[1][-1:]), _last_results(*results)
    is_alike = all(is_same_text(a, b, is_partial=is_partial) for a, b in zip(*users, strict=False)) and all(
        _is_same_result(a, b, is_partial, led_to_same_turn) for a, b in zip(*results, strict=False)
    )
    more_users, more_results = len(users[1]) - len(users[0]), len(results[1]) - len(results[0])
    # Old results may be left out altogether.
    if led_to_same_turn or (sent.user is not None and more_results < 0):
        more_results = 0
    if not is_alike or more_users * more_results < 0:
        return Relation.OTHER
    more = more_users + more_results
    return Relation.MORE if more > 0 else Relation.LESS if more < 0 else Relation.SAME


def is_shortened(whole: str, text: str) -> bool:
    """Whether `text` is a placeholder for a result, or what is left of it after a cut.

    >>> is_shortened("Error: no such module", "[cleared]"), is_shortened("order paid", "order unpaid")
    (True, False)
    """
    if len(text) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(text.strip()):
        return True
    is_much_shorter = len(text) <= 0.8 * len(whole)
    head, *rest = (piece.strip() for piece in _CUT_MARK.split(text))
    if not rest:
        return is_much_shorter and len(text) >= _KEPT and (whole.startswith(text) or whole.endswith(text))
    has_an_end = (head and whole.lstrip().startswith(head[:_KEPT])) or (
        rest[-1] and whole.rstrip().endswith(rest[-1][-_KEPT:])
    )
    return bool(has_an_end) and (is_much_shorter or len(rest) > len(_CUT_MARK.findall(whole)))


def _last_results(stored: Results, sent: Results) -> tuple[Results, Results]:
    """The last of each. Parallel results may be stored in the order of their arrival, and sent in another."""
    last, others = stored[-1:], sent if len(sent) == len(stored) > 1 else ()
    twins = tuple(each for each in others if _is_same_result(last[0], each, True, False))
    return last, (twins or sent)[-1:]


def _is_same_result(stored: Result, sent: Result, is_partial: bool, led_to_same_turn: bool) -> bool:
    if is_same_text(stored.text, sent.text, is_partial=is_partial):
        return True
    # An earlier release stored it without the mark of a call that did not run.
    if did_not_run(sent) and is_same_text(as_stopped(stored.text), sent.text, is_partial=is_partial):
        return True
    if is_partial and is_same_text(stored.text, gist(sent, 3 * CUT).text, is_partial=True):
        return True
    if is_partial and plain_text(stored.text) != stored.text:  # It was stored with a terminal's codes.
        drawn_once = (line for line in stored.text.split("\n") if "\r" not in line.rstrip())
        if all(plain_text(line).strip() in sent.text for line in drawn_once):
            return True
    # A summary shares no words with its source. It is known by its length, and by what the model did next.
    if led_to_same_turn and (2 * len(sent.text) <= len(stored.text) or is_shortened(sent.text, stored.text)):
        return True
    return is_shortened(stored.text, sent.text)


def _is_same_data(stored: Any, sent: Any) -> bool:
    if stored == sent or HIDDEN in (stored, sent):
        return True
    if isinstance(stored, dict) and isinstance(sent, dict):
        return stored.keys() == sent.keys() and all(
            _is_same_data(stored[name], sent[name]) for name in stored
        )
    if isinstance(stored, list) and isinstance(sent, list | tuple):
        return len(stored) == len(sent) and all(map(_is_same_data, stored, sent))
    return isinstance(stored, str) and isinstance(sent, str) and is_same_text(stored, sent)
