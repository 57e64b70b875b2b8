"""What raises and lowers a judgement most, in words. They quote only the chat that is judged."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from graphmem.chats.actions import STATUSES, Deed, move_in_words
from graphmem.chats.chat import Chat
from graphmem.chats.quotes import code, listed
from graphmem.models.chats.features import ERROR, SEPARATOR, Bag, named_tokens
from graphmem.models.chats.tokens import hashed, topic

_EACH_WAY = 3
_LEAST_EFFECT = 0.005
_WORDS = 3
_WORDS_IN = {Bag.REPLIES: "in its replies", Bag.RESULTS: "in its tools' results"}


def reasons(
    chat: Chat,
    effects: Mapping[int, float],
    tools: Collection[str],
    span: float,
    quote: Callable[[str], str] | None,
) -> list[str]:
    """Sentences on what raises the chat's value most, and what lowers it most.

    `effects` are by token, as shares of the ratings' `span`. `tools` are those that any run called. Without
    `quote`, no words of the chat are shown.
    """
    found = sorted(_effects(chat, effects, tools, quote), key=lambda item: (-abs(round(item[1], 5)), item[0]))
    chosen = [
        item
        for sign in (1, -1)
        for item in [each for each in found if sign * each[1] >= _LEAST_EFFECT][:_EACH_WAY]
    ]
    return [
        f"{'Raises' if effect > 0 else 'Lowers'} it by {float(f'{abs(effect) * span:.2g}'):g}: {cause}."
        for cause, effect in found
        if (cause, effect) in chosen
    ]


def _effects(
    chat: Chat, effects: Mapping[int, float], tools: Collection[str], quote: Callable[[str], str] | None
) -> Iterator[tuple[str, float]]:
    bags, words = named_tokens(chat), defaultdict[tuple[str, bool], dict[str, float]](dict)
    uncalled = sorted(set(tools) - bags[Bag.MOVES].keys())
    for tool, token in zip(uncalled, hashed(uncalled, Bag.MOVES), strict=True):
        yield f"it has not called {code(tool)}", effects.get(token, 0)
    for bag in list(Bag)[: Bag.REQUEST]:
        for name, token in zip(bags[bag], hashed(bags[bag], bag), strict=True):
            effect, fields = effects.get(token, 0), name.split(SEPARATOR, 2)
            if abs(effect) < 1e-5:
                continue
            if bag == Bag.MOVES:
                yield (
                    _move(*fields) if len(fields) == 3 and fields[1] in STATUSES else f"calling {code(name)}",
                    effect,
                )
            elif bag == Bag.ARGUMENTS:
                value = f" as {quote(fields[2])}" if quote else ""
                yield (
                    f"giving {code(fields[0])} its {code(fields[1]) if fields[1] else 'argument'}{value}",
                    effect,
                )
            elif name == ERROR:
                yield "a tool gave an error", effect
            else:
                where = _WORDS_IN.get(bag) or f"in the arguments of {code(fields[0])}"
                words[where, effect > 0][fields[-1]] = effect
    for (where, is_good), own in words.items():
        telling = [word for word in own if topic(word) and (len(word) > 2 or not word.isascii())]
        strongest = sorted(telling, key=lambda word: (-abs(own[word]), word))[:_WORDS]
        shown = (
            listed(list(map(quote, strongest)))
            if quote
            else f"those of {'better' if is_good else 'worse'} runs"
        )
        if strongest:
            yield f"words such as {shown} {where}", sum(own[word] for word in strongest)


def _move(last: str, status: str, action: str) -> str:
    return move_in_words(Deed.of_action(last) if last else None, status, Deed.of_action(action))
