"""What an English text denies. Embeddings and shared words take "do not cancel" for "cancel"."""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

_NOT = r"(?:\b(?:not|never|no\ longer|no|without|nor|dont|didnt|doesnt|isnt|wont|hasnt)\b|n['’]t\b)"
_BETWEEN = r"""(?:\ +(?:be|been|being|yet|even|ever|really|actually|just|currently|already|a|an|any|the|to
    |(?:want|need|wish|like|going|have|intend|mean|try)(?:ed)?\ (?:you\ |it\ |this\ |that\ )?to))*"""
# "No parcel arrived" denies the arrival, as "the parcel has not arrived" does.
_NONE_THAT = r"\bno\ [a-z]+(?:\ (?:has|have|was|were|is|are))?(?=\ (?:[a-z]{3,}ed|came|found|left)\b)"
_DENIED = re.compile(rf"(?:{_NONE_THAT}|{_NOT}){_BETWEEN}\ +([a-z]{{2,}})", re.VERBOSE)
# Every denial has one of these, and looking for them is many times quicker.
_MAY_DENY = re.compile(r"no[tr]?\b|never\b|n['’]?t\b|without\b")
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
_LETTERS_ALONE = bytes(byte if byte in b"abcdefghijklmnopqrstuvwxyz" else 32 for byte in range(256))
# They follow a "no" that answers a question, or a "not" that is no denial.
_NOT_DENIED = frozenset(
    re.findall(
        r"\w+", "please thanks thank it that this you we he she they my me only in on at for of but and so"
    )
)

# What follows is for a planner's states, which say what is so. A chat's request says what is wanted too.
_MOST_READ, _ALIKE = 2000, 0.6
# The same stored texts are the neighbours of one question after another.
_READINGS_KEPT = 4096
# A shorter text is split again sooner than its words are kept.
_KEPT_FROM = 200
_CUES = frozenset(
    re.findall(
        r"\w+",
        """not never no without nor t dont didnt doesnt isnt wont hasnt cannot cant couldnt unable
        nothing nobody none neither yet failed fails""",
    )
)
# These deny what follows, but often in a text that another says without them: "cannot log in", "login fails".
_WEAK = re.compile(
    rf"""{_CANNOT.pattern}|\b(?:no(?!\ longer)|without|neither|yet\ to|unable\ to|fail(?:ed|s)\ to
    |(?:nothing|nobody|none)(?:\ (?:is|was|has|are|were))?)\b""",
    re.VERBOSE,
)
# What is denied comes after these: "not at the depot", "not fully charged".
_LEADING = re.compile(r"(?:(?<=not )|(?<=n['’]t ))(?:(?:yet|all|at|in|on|for|[a-z]{3,}ly) )+(?=[a-z])")
_NOT_ON = re.compile(r"(?:\bnot|n['’]t) on\b(?! [a-z])")
_OUTRIGHT = re.compile(r"\bwon['’]t\b|(?<!ca)n['’]t\b| ?\b(?:not|never|no longer)\b", re.IGNORECASE)
_NONE_DID = re.compile(rf"{_NONE_THAT}\ +([a-z]+)", re.VERBOSE)
_SLIGHT = frozenset(
    re.findall(
        r"\w+",
        """a an the is are was were be been has have had do does did it to of at in yet still now both
        something somebody someone isn aren wasn weren hasn haven don doesn didn""",
    )
)
_IRREGULAR = dict(
    re.findall(
        r"(\w+)=(\w+)",
        """paid=pay came=come found=find sent=send ran=run left=leave got=get made=make began=begin
        begun=begin built=build took=take taken=take went=go gone=go gave=give given=give sold=sell""",
    )
)
_ENDING = re.compile(r"(?:(?<=(\w))\1)?(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$|(?<=(\w))\2$")
_PREFIXES = ("un", "in", "im", "dis", "non", "de")
_CONTRASTS = """
    succeeded succeeds successful success passed passes passing / failed fails failing failure
    open opened / closed shut blocked locked; on online / off offline; up / down; full / empty
    enabled / disabled; accepted approved allowed granted / rejected denied refused declined
    present found / absent missing lost; started running / stopped; high above / low below
    true yes / false no; increased rising / decreased falling; working healthy / broken; valid / expired
    before / after; inside / outside; won / lost; right correct / wrong; early / late
"""
_SIDES = [[side.split() for side in each.split("/")] for each in re.split("[;\n]", _CONTRASTS.strip())]
_OPPOSITES = {
    word: [other for sides in _SIDES for at in (0, 1) if word in sides[at] for other in sides[1 - at]]
    for word in _WORD.findall(_CONTRASTS)
}


def denied(text: str) -> set[str]:
    """The words that a text negates, and does not also use plainly.

    >>> denied("No, I don't want to cancel."), denied("It has NOT arrived"), denied("No, cancel it")
    ({'cancel'}, {'arrived'}, set())
    """
    if not _MAY_DENY.search(text := text.lower()):
        return set()
    text = _CANNOT.sub("not can", text)
    found = [word for word in _DENIED.findall(text) if word not in _NOT_DENIED]
    words = _WORD.findall(text) if found else []
    return {word for word in found if words.count(word) <= found.count(word)}


def forbidden(text: str) -> set[str]:
    """Those of the `denied` words that a text says not to do.

    >>> forbidden("Please do not refund it"), forbidden("You did not refund it")
    ({'refund'}, set())
    """
    found = denied(text)
    return found and found.intersection(_FORBIDDEN.findall(text.lower()))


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


class Stance:
    """What a state's text says is so and is not so, to tell the stored texts that say the opposite.

    >>> asked = Stance("The truck has not arrived")
    >>> asked.is_reversed_by("It arrived"), asked.is_reversed_by("It never arrived")
    (True, False)
    """

    def __init__(self, text: str) -> None:
        self._text = text = text[:_MOST_READ]
        words, denials = set(_words(text)), set[str]()
        if not words.isdisjoint(_CUES):  # Else it denies nothing, and is read only if another text has a cue.
            words, _, denials, _ = _read(text)
        self._cues = {*_CUES, *(form for stem in denials for form in _inflected(stem))}
        self._words_by_opposite: dict[str, set[str]] = {}
        for word in words:
            for opposite in _opposites(word):
                if opposite not in words:
                    self._words_by_opposite.setdefault(opposite, set()).add(word)
        self._cues.update(self._words_by_opposite)

    def is_reversed_by(self, text: str) -> bool:
        text = text[:_MOST_READ]
        if self._cues.isdisjoint(_words(text) if len(text) < _KEPT_FROM else _distinct_words(text)):
            return False
        one, other = _read(self._text), _read(text)
        clashes = (one.denied & other.stated) | (other.denied & one.stated)
        if clashes & (one.outright | other.outright):
            return True
        for opposite in self._words_by_opposite.keys() & other.words:
            for word in self._words_by_opposite[opposite] - other.words:
                stems = _stem(word), _stem(opposite)
                if (stems[0] in one.denied) == (stems[1] in other.denied):
                    clashes.update(stems)
        # "No space on the disk" and "Disk space is low" clash in a word and agree, so the rest must match.
        rests = one.stated - clashes, other.stated - clashes
        return bool(clashes) and len(rests[0] & rests[1]) >= _ALIKE * max(map(len, rests))


def denies(text: str) -> bool:
    """Whether a state's text says outright that something is not so."""
    return bool(_OUTRIGHT.search(text, 0, _MOST_READ))


def undenied(text: str) -> str:
    """The text without the words by which it `denies`.

    >>> undenied("It has NOT come, and it won't, as it isn't sent")
    'It has come, and it will, as it is sent'
    """
    return _OUTRIGHT.sub(lambda found: "will" if found[0].lower().startswith("wo") else "", text).strip()


class _Reading(NamedTuple):
    """A text's `words`, and the stems that are `stated` or `denied` in it; `outright` by a "not"."""

    words: set[str]
    stated: set[str]
    denied: set[str]
    outright: set[str]


def _words(text: str) -> list[str]:
    """What `_WORD` finds in the text in lower case, but several times sooner."""
    return text.lower().encode("ascii", "replace").translate(_LETTERS_ALONE).decode().split()


@lru_cache(_READINGS_KEPT)
def _distinct_words(text: str) -> tuple[str, ...]:
    return tuple(map(sys.intern, set(_words(text))))


@lru_cache(_READINGS_KEPT)
def _read(text: str) -> _Reading:
    text = _NOT_ON.sub(" off", text.lower())
    words = set(map(sys.intern, _WORD.findall(text)))
    if words.isdisjoint(_CUES):
        return _Reading(words, set(map(_stem, words - _SLIGHT)), set(), set())
    outright = denied(_LEADING.sub("in ", _WEAK.sub(" ", text))) | (
        denied(text) & set(_NONE_DID.findall(text))
    )
    stems = set(map(_stem, denied(text) | denied(_LEADING.sub("", _WEAK.sub("not", text)))))
    return _Reading(words, set(map(_stem, words - _SLIGHT - _CUES)) - stems, stems, set(map(_stem, outright)))


@lru_cache(_READINGS_KEPT)
def _stem(word: str) -> str:
    word = _IRREGULAR.get(word, word)
    return _ENDING.sub("", word) if len(word) > 3 else word


def _inflected(stem: str) -> list[str]:
    endings = (
        "",
        "e",
        "s",
        "es",
        "ed",
        "ing",
        "y",
        "ies",
        "ied",
        f"{stem[-1]}ed",
        f"{stem[-1]}ing",
        stem[-1:],
    )
    return [*(stem + ending for ending in endings), *(form for form in _IRREGULAR if _stem(form) == stem)]


@lru_cache(_READINGS_KEPT)
def _opposites(word: str) -> set[str]:
    found = {*_OPPOSITES.get(word, ()), *(prefix + word for prefix in _PREFIXES if len(word) > 3)}
    bare = (word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix))
    return found.union(each for each in bare if len(each) > 3)
