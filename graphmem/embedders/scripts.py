"""Detects texts in scripts that the default model cannot read."""

import unicodedata
from collections.abc import Iterable
from itertools import islice

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
UNREADABLE = (
    "Many of the texts are not in the Latin script. The default embedding model reads only English, so "
    f"it will take unrelated ones for alike. Use a multilingual model, such as {MULTILINGUAL_MODEL}: "
    "give it as `--embedding-model` or `embedding_model`, and move a store with `graphmem reembed`."
)

_TEXTS, _CHARACTERS = 2000, 300
# Of a text's letters, and of the texts. Labels and names are often in Latin letters even so.
_MANY_LETTERS, _MANY_TEXTS = 0.3, 0.1


def are_unreadable(texts: Iterable[str]) -> bool:
    """Whether many of the texts are not in the Latin script. Only the first 2,000 are sampled.

    >>> are_unreadable(["User: 客户忘记了密码"]), are_unreadable(["Café für Zoë, π = 3.14"])
    (True, False)
    """
    found = [_is_unreadable(text[:_CHARACTERS]) for text in islice(texts, _TEXTS)]
    return sum(found) > _MANY_TEXTS * len(found)


def _is_unreadable(text: str) -> bool:
    letters = [] if text.isascii() else [letter for letter in text if letter.isalpha()]
    return sum("LATIN" not in unicodedata.name(letter, "") for letter in letters) > _MANY_LETTERS * len(
        letters
    )
