"""What one session shows: how each command first went, and what got past each error. It holds no text."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from graphmem.chats.chat import Chat
from graphmem.chats.pairing import MISSING
from graphmem.chats.parts import Result
from graphmem.chats.results import did_not_run, is_error
from graphmem.models.fixes.failures import Failure, failure_of
from graphmem.models.fixes.operations import Operation, code_of, file_name, operations_of

WayKind = Literal["instead", "first", "edit", "with", "without"]

# What a use has as its `error` if it worked, or if it failed and its output tells no cause.
WORKED, UNTOLD = 0, -1

# A fix is sought in so many calls after the error, of which so many may be more than reads.
_CALLS_AHEAD, _TRIES = 16, 6
_MOST_WAYS = 4
_SETTING_UP = re.compile(
    r"\b(?:install|add|sync|ci|deps|tidy|generate|migrate|venv|chmod|mkdir|touch|up|start)\b"
)
_SETTING = re.compile(r"\w+=|(?:export|source|\.) ")
_TIDYING = re.compile(r"rm|mv|cp|git .*")
_RUN_BY = re.compile(r"^\S*(?:python|sh|node)[\d.]* (?=[^-\s]\S*$)")


class Attempt(NamedTuple):
    """The call numbered `call` of the turn at `place`. Its `failure` is `None` if it worked."""

    place: int
    call: int
    operations: Sequence[Operation]
    failure: Failure | None

    @property
    def worked(self) -> Sequence[Operation]:
        return () if self.failure else self.operations


class Use(NamedTuple):
    """How a program or a head went with those `words`: `error` is `WORKED`, `UNTOLD` or a signature's code.

    `at_stake` are the words that the error may be about.
    """

    subject: int
    words: Sequence[int]
    error: int
    at_stake: Sequence[int] = ()
    is_refusal: bool = False


class Way(NamedTuple):
    """Something that was done after an error, in the call numbered `call` of the turn at `place`.

    `key` is the code of a command's head, of an edited file's name, or of the word that a retry was made
    with or without. `subject` is that of the head as its `Use` has it. A flag or an argument `is_bound`
    to the command that it was given to.
    """

    kind: WayKind
    key: int
    place: int
    call: int
    subject: int = 0
    is_bound: bool = False


class Meeting(NamedTuple):
    """A session's first meeting with an error, and the `ways` that got past it after so many `turns`.

    `in_vain` has the keys of the ways after which the error came again, and of the words that it came with.
    """

    error: int
    subject: int
    place: int
    call: int
    ways: Sequence[Way]
    in_vain: Sequence[int]
    turns: int


def attempts_in(chat: Chat) -> list[Attempt]:
    """The calls that ran, in order."""
    found = []
    for place, (turn, after) in enumerate(zip(chat.turns, chat.heard[1:], strict=False)):
        for number, (call, result) in enumerate(zip(turn.calls, after.results, strict=False)):
            if result.text == MISSING.text or did_not_run(result):
                continue
            operations = operations_of(call)
            failure = failure_of(operations, result)
            # Where the output has an error, an exit code of 0 speaks only for the commands that were heard.
            if not (failure or all(each.is_heard for each in operations)) and is_error(Result(result.text)):
                operations = [each for each in operations if each.is_heard]
            found.append(Attempt(place, number, operations, failure))
    return found


def stopped_turns(chat: Chat) -> list[int]:
    """The places of the turns of which no call ran."""
    after = (heard.results for heard in chat.heard[1:])
    return [place for place, results in enumerate(after) if results and all(map(did_not_run, results))]


def uses_in(attempts: Sequence[Attempt]) -> list[Use]:
    """The distinct uses, in the order in which they first came."""
    return list(dict.fromkeys(use for attempt in attempts for use in _uses(attempt)))


def meetings_in(attempts: Sequence[Attempt]) -> list[Meeting]:
    found = dict[str, Meeting]()
    for at, attempt in enumerate(attempts):
        if (failure := attempt.failure) and failure.is_telling and failure.signature not in found:
            # Parallel calls were chosen before the error came.
            ahead = [each for each in attempts[at + 1 : at + 1 + _CALLS_AHEAD] if each.place > attempt.place]
            ways, in_vain, last = _mending(failure, attempt.operations, ahead)
            codes, turns = map(code_of, (failure.signature, failure.subject)), max(last - attempt.place, 1)
            found[failure.signature] = Meeting(next(codes), next(codes), *attempt[:2], ways, in_vain, turns)
    return list(found.values())


def word_codes(operation: Operation) -> tuple[int, ...]:
    return tuple(map(code_of, operation.words))


def _uses(attempt: Attempt) -> Iterator[Use]:
    if failure := attempt.failure:
        operation = failure.operation
        # A flag is at stake only if the error names it. Any other argument may be, unless nothing ran at all.
        at_stake = () if failure.is_missing or operation.kind == "tool" else operation.words
        at_stake = tuple(w for w in at_stake if not w.startswith("-") or w.partition("=")[0] in failure.line)
        error = code_of(failure.signature) if failure.is_telling else UNTOLD
        codes = word_codes(operation), error, tuple(map(code_of, at_stake))
        yield Use(code_of(failure.subject), *codes, failure.is_refusal)
        if failure.subject != operation.head:
            yield Use(code_of(operation.head), codes[0], UNTOLD, (), is_refusal=True)
        elif not failure.is_missing and operation.program != operation.head:
            yield Use(code_of(operation.program), (), WORKED)
    for operation in attempt.worked:
        words = word_codes(operation) if operation.kind in ("run", "tool") else ()
        yield from (Use(code_of(name), words, WORKED) for name in (operation.head, operation.program))


def _mending(
    failure: Failure, beside: Sequence[Operation], later: Sequence[Attempt]
) -> tuple[list[Way], list[int], int]:
    """The ways past a failure, the keys of those that were in vain, and the place where that was settled.

    A retry that gets further shows that what was done since the last one has helped. With no such retry, the
    way is the command that took the failed one's place. What the failed call had `beside` it is no way.
    """
    done, in_vain, tries, last = list[Way](), list(word_codes(failure.operation)), 0, 0
    stand_ins, tried = list[tuple[bool, Way]](), {code_of(each.head) for each in beside}
    for attempt in later:
        if retry := next((each for each in attempt.operations if _is_retry(failure, each)), None):
            done = [way for way in done if way.place < attempt.place or failure.operation.text]
            done += (way for way in _preparations(failure, attempt, retry) if way.subject not in tried)
            again = attempt.failure
            # A retry that has come as far as a failing test has got past the error.
            is_past = not again or (not again.is_telling and bool(again.signature or failure.is_refusal))
            changes = _changes(failure.operation, retry, attempt) if is_past else []
            in_vain += () if is_past else word_codes(retry)
            if again and again.signature == failure.signature:
                in_vain += (way.key for way in done)
                done, last = [], attempt.place
            elif is_past or (done and again and again.signature):
                if related := [way for is_related, way in stand_ins[:1] if is_related]:
                    return related, in_vain, related[0].place
                ways = list({way.key: way for way in [*changes, *done]}.values())[:_MOST_WAYS]
                return ways, [key for key in in_vain if all(key != way.key for way in ways)], attempt.place
        else:
            done += _preparations(failure, attempt, None)
            stand_ins += _stand_ins(failure, attempt)
        tries += any(each.kind in ("run", "edit") for each in attempt.operations)
        if tries == _TRIES:
            break
    usable = (pair for pair in stand_ins if pair[1].key not in in_vain)
    best = max(usable, key=lambda pair: pair[0], default=None)
    return ([best[1]], in_vain, best[1].place) if best else ([], in_vain, last)


def _is_retry(failure: Failure, operation: Operation) -> bool:
    is_alike = failure.subject in (operation.head, operation.program)
    return is_alike and (operation.kind == failure.operation.kind or failure.is_missing)


def _changes(failed: Operation, retry: Operation, attempt: Attempt) -> list[Way]:
    """The words that a retry added, and the flags that it dropped. Flags come first."""
    added = sorted((w for w in retry.words if w not in failed.words), key=lambda w: not w.startswith("-"))
    dropped = [w for w in failed.words if w not in retry.words and (w[:1] == "-" or failed.kind == "tool")]
    changes: list[tuple[WayKind, str]] = [("with", word) for word in added[:2]]
    changes += (("without", word) for word in dropped[:2])
    where = attempt.place, attempt.call
    return [Way(kind, code_of(word), *where, is_bound=not _SETTING.match(word)) for kind, word in changes]


def _preparations(failure: Failure, attempt: Attempt, retry: Operation | None) -> Iterator[Way]:
    """What an attempt did, before any `retry` in it, that may have removed the error's cause."""
    failed, where = failure.operation, (attempt.place, attempt.call)
    own = {file_name(word) for word in (*failed.head.split(), *failed.words, *failed.files)}
    is_of_a_shell = bool(failed.text)
    for operation in attempt.operations[: attempt.operations.index(retry)] if retry else attempt.worked:
        if operation.kind == "edit":
            # To change the script that failed is the task itself.
            names = map(file_name, operation.files)
            yield from (Way("edit", code_of(name), *where) for name in names if name not in own)
        elif operation.kind == "run" or (operation.kind == "tool" and not is_of_a_shell):
            yield Way("first", way_key(failed, operation), *where, code_of(operation.head))


def _stand_ins(failure: Failure, attempt: Attempt) -> Iterator[tuple[bool, Way]]:
    """The commands of an attempt that may have taken the failed one's place, and whether each is related.

    One that ran and failed in its own way, as a test run may, has still got past a refusal.
    """
    failed, again = failure.operation, attempt.failure
    has_run = again and failure.is_refusal and not again.is_refusal
    for operation in [again.operation] if again and has_run else attempt.worked:
        is_tidying = _TIDYING.fullmatch(operation.head) and operation.program != failed.program
        if is_tidying or not (failed.text and operation.kind in ("run", failed.kind)):
            continue
        own = {failed.program} if operation.program == failed.program else set()
        is_setting_up = bool(_SETTING_UP.search(operation.head)) and not _SETTING_UP.search(failed.head)
        is_related = not is_setting_up and bool(_terms(failed) & _terms(operation) - own)
        if is_related or (failure.is_refusal and not again):
            key, subject = way_key(failed, operation), code_of(operation.head)
            yield is_related, Way("first" if is_setting_up else "instead", key, *attempt[:2], subject)


def _terms(operation: Operation) -> set[str]:
    """What a command is about: its arguments and the words of its head, but for an interpreter's name."""
    words = [*operation.head.split()[operation.program.startswith(("python", "/")) :], *operation.words]
    return {file_name(word) or word for word in words if not word.startswith("-") and " " not in word}


def way_key(failed: Operation, operation: Operation) -> int:
    """`python3 a.py` after `python a.py` is a use of `python3`, and `python bin/test` one of `bin/test`."""
    if operation.head.split()[1:] == failed.head.split()[1:] != []:
        return code_of(operation.program)
    return code_of(_RUN_BY.sub("", operation.head))
