"""From messages in any dialect to the neutral form."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphmem import checks
from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.chats.dialects import BLOCK_READERS, MESSAGE_READERS
from graphmem.chats.parts import Call, Fields, Message, Part, Result, plain, whole
from graphmem.errors import InvalidInputError

# Blocks that are plainly no action, under any dialect's name for them.
_NO_ACTIONS = {
    *("image", "image_url", "input_image", "image_file", "audio", "input_audio", "output_audio", "audio_url"),
    *("video", "video_url", "file", "input_file", "document", "text-plain", "media", "blob", "uri"),
    *(
        "thinking",
        "redacted_thinking",
        "reasoning",
        "redacted-reasoning",
        "reasoning_content",
        "summary_text",
    ),
    *("refusal", "search_result", "container_upload", "compaction", "cache_point", "step-start"),
}


class Reading(NamedTuple):
    """`places` has the index of the message in which each turn starts."""

    chat: Chat
    places: list[int]


def read_chat(messages: object) -> Chat:
    return read_with_places(messages).chat


def read_with_places(messages: object) -> Reading:
    heard, turns, places = [Heard()], list[Turn](), list[int]()
    last = Message("system", None)
    for place, message, found in _messages(messages):
        text = whole("\n".join(part for part in found if isinstance(part, str)))
        results = tuple(part for part in found if isinstance(part, Result))
        if message.role == "assistant":
            turn = Turn(tuple(part for part in found if isinstance(part, Call)), text)
            if last.role == "assistant" and (last.is_item or message.is_item):
                replies = filter(None, (turns[-1].reply, turn.reply))
                turns[-1] = Turn(turns[-1].calls + turn.calls, "\n".join(replies))
            else:
                heard.append(Heard())
                turns.append(turn)
                places.append(place)
        has_spoken = message.role == "user" and (text or not results)
        heard[-1] = Heard(text if has_spoken else heard[-1].user, heard[-1].results + results)
        last = message
    return Reading(Chat(heard, turns), places)


def _messages(messages: object) -> Iterator[tuple[int, Message, list[Part]]]:
    for place, item in enumerate(checks.items("messages", messages)):
        try:
            for message in _read_message(plain(item)):
                if message.role != "system":
                    yield place, message, list(_parts(message))
        except InvalidInputError as error:
            joint = "." if error.field in ("role", "content", "tool_calls") else ": "
            raise InvalidInputError(f"messages[{place}]{joint}{error}", field="messages") from None


def _read_message(item: object) -> list[Message]:
    if isinstance(item, tuple) and len(item) == 2:  # LangChain's shorthand.
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, Mapping):
        raise checks.invalid("A message", "an object with a role", item)
    try:
        return next(found for read in MESSAGE_READERS if (found := read(item)) is not None)
    except InvalidInputError as error:
        if error.field == "role" and item.get("role") is None and item.get("type") not in (None, "message"):
            raise _not_understood("item", item) from None
        raise


def _parts(message: Message) -> Iterator[Part]:
    for block in map(plain, message.content):
        for part in [block] if isinstance(block, Part) else _read_block(block):
            if isinstance(part, Call) and message.role != "assistant":
                raise InvalidInputError(f"The call of {checks.quoted(part.name)} is not the assistant's.")
            yield part


def _read_block(block: object) -> list[Part]:
    if not isinstance(block, Mapping):
        raise checks.invalid("A block", "a text or an object", block)
    if str(block.get("type")) in _NO_ACTIONS:
        return []
    for read in BLOCK_READERS:
        if (found := read(block)) is not None:
            return found
    if all(value is None for value in block.values()):
        return []
    raise _not_understood("block", block)


def _not_understood(what: str, fields: Fields) -> InvalidInputError:
    name = fields.get("type") or ", ".join(str(key) for key, value in fields.items() if value is not None)
    return InvalidInputError(
        f"The {what} {checks.quoted(name)} is not understood, and may be an action. "
        "Write it as a text, a tool call or a result, or leave it out."
    )
