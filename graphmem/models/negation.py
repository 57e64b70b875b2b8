"""What an English text denies. Embeddings and shared words take "do not cancel" for "cancel"."""

import re

_NOT = r"(?:\b(?:not|never|no\ longer|no|without|nor|dont|didnt|doesnt|isnt|wont|hasnt)\b|n['’]t\b)"
_BETWEEN = r"""(?:\ +(?:be|been|being|yet|even|ever|really|actually|just|currently|already|a|an|any|the|to
    |(?:want|need|wish|like|going|have|intend|mean|try)(?:ed)?\ (?:you\ |it\ |this\ |that\ )?to))*"""
# "No parcel arrived" denies the arrival, as "the parcel has not arrived" does.
_NONE_THAT = r"\bno\ [a-z]+(?:\ (?:has|have|was|were|is|are))?(?=\ (?:[a-z]{3,}ed|came|found|left)\b)"
_DENIED = re.compile(rf"(?:{_NONE_THAT}|{_NOT}){_BETWEEN}\ +([a-z]{{2,}})", re.VERBOSE)
_FORBIDDEN = re.compile(
    rf"""(?:\b(?:do\ not|don['’]?t|never|rather\ not|not(?=\ to\b)|no(?=\ need\b))){_BETWEEN}
    \ +([a-z]{{2,}})""",
    re.VERBOSE,
)
# "I cannot log in" asks for the same as "help me log in". It reverses only "I can".
_CANNOT = re.compile(r"\b(?:can ?not|can['’]?t|could ?not|couldn['’]?t)\b")
_LACKED = re.compile(
    r"(?:\bnot|n['’]?t) (?:have|know|remember|recall|find) (?:my|our|the|an?|any) ((?:[a-z]+ ?){1,3})"
)
_WORD = re.compile(r"[a-z]+")
# They follow a "no" that answers a question, or a "not" that is no denial.
_NOT_DENIED = frozenset(
    re.findall(
        r"\w+", "please thanks thank it that this you we he she they my me only in on at for of but and so"
    )
)


def denied(text: str) -> set[str]:
    """The words that a text negates, and does not also use plainly.

    >>> denied("No, I don't want to cancel."), denied("It has NOT arrived"), denied("No, cancel it")
    ({'cancel'}, {'arrived'}, set())
    """
    text = _CANNOT.sub("not can", text.lower())
    found = [word for word in _DENIED.findall(text) if word not in _NOT_DENIED]
    words = _WORD.findall(text) if found else []
    return {word for word in found if words.count(word) <= found.count(word)}


def forbidden(text: str) -> set[str]:
    """Those of the `denied` words that a text says not to do.

    >>> forbidden("Please do not refund it"), forbidden("You did not refund it")
    ({'refund'}, set())
    """
    return set(_FORBIDDEN.findall(text.lower())) & denied(text)


def lacked(text: str) -> list[list[str]]:
    """The first words of each thing that a text says its writer does not have.

    >>> lacked("I can't find my order number. My name is Ann."), lacked("I have my order number")
    ([['order', 'number']], [])
    """
    return [found.split() for found in _LACKED.findall(text.lower())]


def affirmed(text: str) -> set[str]:
    """The words of a text that it does not deny, each also without its ending."""
    words = set(_WORD.findall(_CANNOT.sub("not can", text.lower())))
    stems = {word.removesuffix(ending) for word in words for ending in ("", "s", "d", "ed")}
    return stems.difference(*map(forms, denied(text)))


def forms(word: str) -> list[str]:
    """A word with the endings by which a plain statement differs from its denial: "did not arrive"."""
    return [word, f"{word}s", f"{word}d", f"{word}ed"]
