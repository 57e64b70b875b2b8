"""What a quoted example may show of another person's chat."""

import re
from collections.abc import Iterator
from typing import Any

from graphmem.chats.chat import ARGUMENTS, USER, Chat, is_list_of_calls
from graphmem.chats.credentials import HIDDEN, Credentials, fields_in, map_fields
from graphmem.records import Examples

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
_SHORTEST_KNOWN = 3
_SEARCHED = 2000


class Masking:
    """For quotes from the `source` chat, or from a step's data, shown to one who knows the text `own`."""

    def __init__(self, examples: Examples, own: str, *source: object) -> None:
        self._is_masked, self._own = examples != "full", own.lower()
        self._credentials = Credentials(*source)
        self._known = dict(_personal_values(source)) if self._is_masked else {}

    def text(self, text: str) -> str:
        """
        >>> Masking("masked", "I am bo_7731").text("Merge bo_7731 and ann_5120 (ann@example.com)")
        'Merge bo_7731 and [id] ([email])'
        """
        text = self._credentials.text(text[:_SEARCHED])
        if not self._is_masked:
            return text
        for mark, pattern in _SHAPES:
            text = pattern.sub(lambda match, mark=mark: self._within(match, mark), text)  # type: ignore[misc]
        known = dict(_personal_values(text)) | self._known
        for value in sorted(known, key=lambda value: (-len(value), value)):
            if value in text and not self._is_own(value):
                text = re.sub(rf"(?<![\w\[]){re.escape(value)}(?!\w)", known[value], text)
        return text

    def data(self, data: Any) -> Any:
        if is_list_of_calls(data):  # Tools' names are no people's.
            return [call | {ARGUMENTS: self.data(call[ARGUMENTS])} for call in data]
        return map_fields(self._credentials.data(data), self._field)

    def _field(self, name: str, value: object) -> object:
        if value in (None, "", HIDDEN) or isinstance(value, bool):
            return value
        if self._is_masked and (mark := _mark_of(name)):
            return value if self._is_own(str(value)) else mark
        shown = self.text(str(value))
        return value if shown == str(value) else shown

    def _within(self, match: re.Match[str], mark: str) -> str:
        start, end = match.span(match.lastindex or 0)
        value = match.string[start:end]
        is_date = re.fullmatch(r"20\d\d-\d\d-\d\d(?:[ T]\d\d)?", value)
        kept = value if is_date or self._is_own(value) else mark
        return match.string[match.start() : start] + kept + match.string[end : match.end()]

    def _is_own(self, value: str) -> bool:
        value = value.lower()
        return value in self._own and bool(
            re.search(rf"(?<![\w.@-]){re.escape(value)}(?![\w@]|[.-]\w)", self._own)
        )


def shown_name(examples: Examples, name: str, field: str = "") -> str:
    """An episode's id, or the value of a `context` item. Most look like ids, and are no use once masked.

    >>> shown_name("masked", "gpt-4o-2024-05-13", "model"), shown_name("masked", "ann_7", "customer")
    ('gpt-4o-2024-05-13', '[personal]')
    """
    name = str(Credentials().data({field: name})[field])
    if examples == "full":
        return name
    return _mark_of(field) or _EMAIL.sub("[email]", name)


def data_of(chat: Chat) -> list[object]:
    """All of its texts and arguments."""
    said = [data for turn in chat.turns for data in (turn.reply, *(call.arguments for call in turn.calls))]
    return [*said, *(text for h in chat.heard for text in (h.user or "", *(r.text for r in h.results)))]


def text_of(chat: Chat) -> str:
    return "\n".join(str(value) for _, value in fields_in(data_of(chat)))


def _mark_of(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name[-60:]).lower()
    return next((mark for mark, pattern in _FIELDS.items() if pattern.search(words)), None)


def _personal_values(data: object) -> Iterator[tuple[str, str]]:
    """The values of personal fields, which may come again in prose, each with its mark."""
    for name, value in fields_in(data):
        found = [(name, str(value))] if value is not None and not isinstance(value, bool) else []
        if isinstance(value, str):
            prose = value[:_SEARCHED].removeprefix(USER)  # A state's label is no field.
            found += [(m[1], (m[2] or m[3]).strip()) for m in _FIELD_IN_TEXT.finditer(prose)]
            found += [("name", match[1]) for match in _SHAPES[-1][1].finditer(prose)]
        for field, text in found:
            if len(text) >= _SHORTEST_KNOWN and text[0] not in "[<" and (mark := _mark_of(field)):
                yield text, mark
                # The id mia_li_3668, the address mia.li@example.com and "Mia Li" all tell of Mia.
                words = re.findall(r"[^\W\d_]+", text.partition("@")[0])
                if re.search(r"user|customer|name|mail|recipient", field, re.IGNORECASE) and len(words) <= 3:
                    yield from ((word.capitalize(), "[personal]") for word in words if len(word) > 1)
