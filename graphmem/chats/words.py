"""The words of a text, as the rule on quotes counts them.

An id, an address, a date or a phone number is one word, so that it cannot be put together from common parts.
So is a run of a script that has no spaces.
"""

import re

# Anything but spaces and punctuation, since an emoji or a combining mark may tell as much as a letter.
_PUNCTUATION = r"!-/:-@\[-^`{-~¡«»¿\u2010-\u205e、。！（），：？"
_LETTER = rf"[^\s{_PUNCTUATION}]"
_JOINT = r"[-.@:+'’]"
WORD = re.compile(rf"{_LETTER}++(?:(?:{_JOINT}{{1,2}}|(?<=\d)[ ()/,.-]{{1,2}}(?=\d)){_LETTER}++)*+")

_GOES_ON_BEFORE, _GOES_ON_AFTER = re.compile(rf"{_LETTER}{_JOINT}?\Z"), re.compile(rf"{_JOINT}?{_LETTER}")
_MOST_TRIED = 100


def words_in(text: str) -> list[str]:
    """The words of a text, in lower case.

    >>> words_in("Mail ann_7@example.com, or call +1 (555) 010-7788.")
    ['mail', 'ann_7@example.com', 'or', 'call', '1 (555) 010-7788']
    """
    return WORD.findall(text.lower())


def has_word(text: str, word: str) -> bool:
    """Whether a text has the word, and not only as a part of a longer one. Both are in lower case."""
    start = -1
    for _ in range(_MOST_TRIED):
        if (start := text.find(word, start + 1)) < 0:
            break
        before, end = text[max(start - 2, 0) : start], start + len(word)
        if not (_GOES_ON_BEFORE.search(before) or _GOES_ON_AFTER.match(text, end)):
            return True
    return False
