"""The terms of a search in episodes' texts, and what it means for a text to have one.

Words are runs of letters and digits, compared without letter case or accents, as SQLite's `unicode61` does.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from graphmem.errors import InvalidInputError

MOST_TERMS = 64

_TERM = re.compile(r'["“„]([^"“”]*)["“”]|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese, Chinese and Korean, in which spaces do not set words apart.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff]"
)


@dataclass(frozen=True)
class Term:
    """A word or a quoted phrase, as it was typed.

    A text has it if it has the term's words next to each other and in order. The last may be the start of a
    longer word, unless the term `is_quoted`. A term that `is_literal` is sought as it stands, anywhere in a
    text.
    """

    text: str
    is_quoted: bool = False

    @cached_property
    def is_literal(self) -> bool:
        """Whether it has no words to look up: only signs, or a script that is written without spaces."""
        return not _WORD.search(self.text) or bool(_UNSPACED.search(self.text))

    @cached_property
    def spaced(self) -> str:
        """What `spaced_words` of a text contains if the text has this term, unless that `is_literal`."""
        return spaced_words(self.text)[: None if self.is_quoted else -1]

    def is_in(self, text: str) -> bool:
        """
        >>> Term("cafe").is_in("Two Cafés"), Term("cafe", True).is_in("Two Cafés"), Term("=>").is_in("a=>b")
        (True, False, True)
        """
        if self.is_literal:
            return self.text.lower() in text.lower()
        # Most texts lack even its first word, which is far quicker to tell than to find their words.
        is_possible = not text.isascii() or self.spaced[1:].partition(" ")[0] in text.lower()
        return is_possible and self.spaced in spaced_words(text)


def terms_in(query: str) -> list[Term]:
    """
    >>> terms_in('bill "harbour office"')
    [Term(text='bill', is_quoted=False), Term(text='harbour office', is_quoted=True)]
    """
    found = (Term(word) if word else Term(phrase.strip(), True) for phrase, word in _TERM.findall(query))
    terms = [term for term in dict.fromkeys(found) if term.text]
    if len(terms) > MOST_TERMS:
        raise InvalidInputError(
            f"text has {len(terms):,} words, and may have {MOST_TERMS}. Put a longer passage in quotes.",
            field="text",
        )
    return terms


def spaced_words(text: str) -> str:
    """The text's words in lower case and without accents, each between two spaces.

    >>> spaced_words("Pay the_Bill, André!")
    ' pay the bill andre '
    """
    plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", text))
    return f" {' '.join(_WORD.findall(plain.lower()))} "
