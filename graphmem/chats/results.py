"""Judges a tool's result: whether its call ran, whether it went wrong, and which few lines say how."""

import re

from graphmem.chats.chat import CUT, Heard, Turn
from graphmem.chats.harnesses import is_stop_notice
from graphmem.chats.parts import Call, Result

# Of a huge result, only so much of each end is searched.
_SEARCHED = 20_000
_LEAD = 60
# It is part of the text, so that every store, export and client carries it. Stored results depend on it.
_STOPPED = "[call stopped]"
# LangChain, the OpenAI Agents SDK and ADK have no flag for a rejection, only these texts.
_NOT_RUN = (
    _STOPPED,
    "User rejected the tool call for `",
    "Tool execution was not approved.",
    "This tool call is rejected.",
    "This tool call requires confirmation, please approve or reject.",
)

# OpenAI's format has no flag for an error, and nor have the turns that the first release stored.
_ERROR = re.compile(
    r"""^(?:[\w.]{0,80}(?:Error|Exception):|(?i:error\b(?![ _](?:rate|count|log))|fatal\b|panic:)
    |FAILED\b|E\ \ )
    | ^Traceback\ \(most | ^npm\ ERR | :\ (?:fatal\ )?error\b[:\ ] | \bERROR\b | <tool_use_error>
    | command\ not\ found | No\ such\ file\ or\ directory | Permission\ denied
    | ["']error["']:\ ?(?:["'][^"']|\{\ ?["']|true)""",
    re.MULTILINE | re.VERBOSE,
)
_TROUBLE = re.compile(r"error|exception|fatal|fail|denied|not found|refused|timed out", re.IGNORECASE)
# Neither pattern matches without one of these, and looking for them is many times faster.
_HINTS = (
    *("err", "exception", "fatal", "panic:", "fail", "e  ", "traceback"),
    *("not found", "no such file", "denied", "refused", "timed out"),
)
_NO_NEWS = re.compile(r"Traceback \(most|.*\b(?:0|no|without) (?:errors?|fail)", re.IGNORECASE)


def is_error(result: Result) -> bool:
    """Whether the call failed. Its flag or exit code decides, and only without one does its text.

    A call that did not run has not failed, though many SDKs flag a rejection as an error.
    """
    if (failed := result.failed) is None:
        failed = _has_hint(text := both_ends(result.text, _SEARCHED)) and bool(_ERROR.search(text))
    return failed and not did_not_run(result)


def did_not_run(result: Result) -> bool:
    """Whether the call was rejected, denied or interrupted. Such a call neither worked nor failed."""
    return result.text.startswith(_NOT_RUN) or is_stop_notice(result.text)


def calls_made(turn: Turn, after: Heard) -> tuple[Call, ...]:
    """The turn's calls without those that did not run. `after` has their results, in the same order."""
    stopped = {place for place, result in enumerate(after.results) if did_not_run(result)}
    return tuple(call for place, call in enumerate(turn.calls) if place not in stopped)


def as_stopped(text: str) -> str:
    """The text for the result of a call that a log shows not to have run, by which `did_not_run` knows it.

    >>> as_stopped("Not now"), as_stopped("aborted by user")
    ('[call stopped] Not now', 'aborted by user')
    """
    return text if did_not_run(Result(text)) else f"{_STOPPED} {text}".rstrip()


def stopped(result: Result) -> Result:
    """The result of a call that its SDK marks as denied, interrupted or skipped."""
    return Result(as_stopped(result.text), False, result.call_id)


def gist(result: Result, room: int = CUT) -> Result:
    """Cut a long result to `room` characters: its error lines if it has any, and otherwise its start.

    The gist of an error is flagged as one, and that of a call that did not run still says so.

    >>> gist(Result("Collecting packages\\n" * 50 + "ERROR: no space left\\nDone"))
    Result(text='ERROR: no space left', failed=True)
    """
    failed, text = is_error(result) or result.failed, both_ends(result.text, _SEARCHED)
    if len(text) <= CUT:
        return Result(text, failed)
    if did_not_run(result):
        return Result(as_stopped(text[:room])[:room], failed)
    if not (failed or _has_hint(text)):
        return Result(text[:room], failed)
    lines = text.splitlines()
    found = _excerpts(lines, _ERROR) if failed else []
    # A long line of data may well have such a word in it.
    found = found or _excerpts([line for line in lines if failed or len(line) <= CUT], _TROUBLE)
    if failed and not found:
        found = (
            [line for line in lines if line.strip()][-3:]
            if len(lines) > 1
            else [text[-CUT:].partition(" ")[2]]
        )
    return Result(("\n".join(found) or text)[:room], failed)


def is_empty(result: Result) -> bool:
    return result.text.strip() in ("", "[]", "{}", "null", "None")


def both_ends(text: str, each: int) -> str:
    """The text, or so many characters of each of its ends if it is longer than both."""
    return text if len(text) <= 2 * each else f"{text[:each]}\n{text[-each:]}"


def _has_hint(text: str) -> bool:
    return any(map(text.casefold().__contains__, _HINTS))


def _excerpts(lines: list[str], pattern: re.Pattern[str]) -> list[str]:
    found = []
    for line in lines:
        if match := pattern.search(line):
            excerpt = line if len(line) <= CUT or match.start() <= _LEAD else line[match.start() :]
            if not _NO_NEWS.match(excerpt[:CUT]):
                found.append(excerpt.strip())
    return list(dict.fromkeys(found))
