"""Texts as sets of hashed tokens, so that no model holds anyone's words."""

import re
from collections.abc import Iterable, Set
from itertools import pairwise, repeat
from zlib import crc32

# Chinese, Japanese and Thai have no spaces, so each character is a word, and the pairs do the rest.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
# Splitting a translated text is several times quicker than a pattern.
_SPACED = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLERS = frozenset(
    re.findall(
        r"\S+",
        """# a about all also am an and any are as at be been but by can could d did do does for from get had
        has have he hello her hi his how i if in is it its just like ll m me much my need no not of ok okay on
        or our please re s she should so some t tell thank thanks that the their them then there these they
        this to up us ve want was we were what when where which who why will with would yes you your""",
    )
)


def words(text: str) -> list[str]:
    """A text's words in lower case. Ids and amounts differ from chat to chat, so each of them becomes "#".

    >>> words("Refund order A17, please")
    ['refund', 'order', '#', 'please']
    """
    if text.isascii():
        return [word if word.isalpha() else "#" for word in text.translate(_SPACED).split()]
    found = _WORD.findall(text.lower())
    return [word if word.isalpha() or (len(word) == 1 and word > "\x7f") else "#" for word in found]


def name_words(name: str) -> list[str]:
    """The words of a tool's name.

    >>> name_words("sendEmail"), name_words("get_user")
    (['send', 'email'], ['get', 'user'])
    """
    return words(_CAPITAL.sub(" ", name[:200]))


def hashed(names: Iterable[str], salt: int = 0) -> list[int]:
    return list(map(crc32, map(str.encode, names), repeat(int(salt))))


def tokens(*texts: str) -> set[int]:
    """The hashes of the texts' words and word pairs. Texts with no words are like each other."""
    found: set[int] = set()
    for text in texts:
        codes = hashed(words(text) or [""])
        found.update(codes, [(first * 1_000_003 + second) & 0xFFFFFFFF for first, second in pairwise(codes)])
    return found


def stem(word: str) -> str:
    return word.removesuffix("s")[:5]


def topic(text: str) -> set[str]:
    """The stems of the words that say what an English text is about. Other languages keep all their words."""
    return {stem(word) for word in words(text) if word not in _FILLERS}


def cosine(first: Set[str], second: Set[str]) -> float:
    return float(len(first & second) / ((len(first) * len(second)) ** 0.5 or 1))
