"""Hides ids and addresses in the owner's own texts: a planner's states, and labels such as an episode's id.

Quotes of chats are built by `masks`. There these patterns only hide more, where a chat names no user.
"""

import re
from functools import partial
from typing import Literal

from graphmem.chats.credentials import Credentials, fields_in
from graphmem.chats.words import has_word, words_in

# What quotes of stored texts may show: a policy's setting.
Examples = Literal["masked", "full", "none"]

_ID_FIELD = r"(?:^|_)(?:ids?|uuid|guid|number|no|ref|reference|iban|account|reservations?|confirmation)$"
_PERSONAL_FIELD = r"""(?:^|_)(?:
    (?:first|last|full|middle|given|family|user|customer|display|nick|sur|contact)_?name
    |e?_?mails?|phone|mobile|tel|address\d?|street|city|zip|zip_?code|post(?:al)?_?code|dob|birth\w*|ssn|passport
    |user|customer|recipients?|sender|participants?|passengers?|attendees?|patient|owner|author|cc|bcc|four)$|^name$"""
_FIELDS = {
    "[id]": re.compile(_ID_FIELD),
    "[personal]": re.compile(_PERSONAL_FIELD, re.VERBOSE),
}
_FIELD_IN_TEXT = re.compile(
    r"""["']?\b(\w{2,40})["']? ?[:=] ?(?:\[?["']([^"'\n]{1,200})|([^\s"'{\[][^\n,}]{0,80}))"""
)
_NAME = r"[A-Z][a-z]+(?: [A-Z][a-z]+){0,2}"
_SHAPES = [
    (mark, re.compile(pattern))
    for mark, pattern in (
        ("[email]", r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*"),
        (
            "[address]",
            r"\b\d{1,5},? (?:[A-Z]\w+ ){1,3}"
            r"(?:Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Ct|Place|Square|Terrace)\b",
        ),
        ("[id]", r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"),
        ("[number]", r"(?<![\w-])(?:\+|\()?\d(?:[ ().-]{0,2}\d){6,}(?!\w)"),
        # A word with letters and digits, but no unit or tool such as 100MB, md5sum or sha256sum.
        (
            "[id]",
            r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?!(?:\d+[a-z]+|\d+[KMGT]B?|[a-z]+\d{1,2}[a-z]*|sha\d+\w*|utf-\d+)\b)\w[\w-]{3,}",
        ),
        ("[number]", r"(?<![\w.])\d{5,}\b|(?<=#)\w+"),
        (
            "[id]",
            r"(?i:\b(?:id|order|booking|reservation|reference|confirmation|ticket|account|code|number"
            r"|ending in)s?\b)"
            r"(?:[ :*`'\"#]|is\b){1,8}([A-Z]{5,}\b|[A-Z]{0,3}-?\d+\b)",
        ),
        (
            "[personal]",
            rf"(?:\b(?i:name is|I am|I'm|this is|dear|hi|hello|thank you|thanks),?"
            rf"|\b(?:Mrs?|Ms|Dr)\.?) ({_NAME})",
        ),
    )
]
_EMAIL = _SHAPES[0][1]
_DATE = re.compile(r"20\d\d-\d\d-\d\d(?:[ T]\d\d)?")
_SHORTEST_IN_A_FIELD = 3
_FULL_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+){1,2}")
_SEARCHED = 4000


def without_identifiers(text: str, own: str = "") -> str:
    """Replace the ids, addresses and personal details in a text with marks such as `[id]`.

    `own` is the reader's own text, in lower case. An identifier that occurs in it is kept.

    >>> without_identifiers("Merge bo_7731 and ann_5120 (ann@example.com)", "i am bo_7731")
    'Merge bo_7731 and [id] ([email])'
    """

    def hidden(match: re.Match[str], mark: str | None) -> str:
        start, end = match.span(match.lastindex or 0)
        value = match.string[start:end]
        kept = mark if mark and not _DATE.fullmatch(value) and not has_word(own, value.lower()) else value
        return match.string[match.start() : start] + kept + match.string[end : match.end()]

    def hidden_field(match: re.Match[str]) -> str:
        value = match[2] or match[3]
        return hidden(
            match, _mark_of(match[1]) if len(value) >= _SHORTEST_IN_A_FIELD and value[0] != "<" else None
        )

    for mark, pattern in _SHAPES:
        text = pattern.sub(partial(hidden, mark=mark), text)
    return _FIELD_IN_TEXT.sub(hidden_field, text)


def personal_words(data: object) -> set[str]:
    """The words, in lower case, of the names, addresses and long numbers that patterns find in some data.

    >>> sorted(personal_words(["Mail ann@example.com", {"last_name": "Li", "name": "nginx", "size": "xl"}]))
    ['ann@example.com', 'li']
    """
    found: list[str] = []
    for name, value in fields_in(data):
        text = "" if value is None else str(value)[:_SEARCHED]
        fields = [(name, text), *((each[1], each[2]) for each in _FIELD_IN_TEXT.finditer(text) if each[2])]
        # Anything may have a `name`, and not only a person.
        found += (v for n, v in fields if _mark_of(n) and (n.lower() != "name" or _FULL_NAME.fullmatch(v)))
        matches = (each for mark, shape in _SHAPES if mark != "[id]" for each in shape.finditer(text))
        found += (each[each.lastindex or 0] for each in matches)
    return {word for text in found for word in words_in(text)}


def shown_name(examples: Examples, name: str, field: str = "") -> str:
    """An episode's id, a planner's action or the value of the `context` item `field`, made fit to show.

    Such names are of no use without their ids, so those stay. Credentials are always hidden. Unless
    `examples` is "full", so are email addresses, and the values of fields that are named as personal or as
    ids.

    >>> shown_name("masked", "gpt-4o-2024-05-13", "model"), shown_name("masked", "ann_7", "customer")
    ('gpt-4o-2024-05-13', '[personal]')
    """
    name = str(Credentials().data({field: name})[field])
    if examples == "full":
        return name
    return _mark_of(field) or _EMAIL.sub("[email]", name)


def _mark_of(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name[-60:]).lower()
    return next((mark for mark, pattern in _FIELDS.items() if pattern.search(words)), None)
