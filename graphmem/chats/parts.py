"""What every dialect's messages are made of."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import fields as declared_fields
from typing import Any, Literal, NamedTuple

from graphmem import checks
from graphmem.errors import InvalidInputError

Fields = Mapping[str, Any]
Role = Literal["system", "user", "assistant", "tool"]

TEXT_TYPES = ("text", "input_text", "output_text")


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: Any
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    failed: bool = False


Part = str | Call | Result


class Message(NamedTuple):
    """`content` is a text, or a list of parts and of blocks that are yet to be read.

    One that `is_item` is only a piece of a model's response, and forms one turn with those beside it.
    """

    role: Role
    content: Any
    is_item: bool = False


def plain(value: Any) -> Any:
    """The SDKs' messages and blocks are pydantic models or dataclasses."""
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, Call | Result | type):
        return {each.name: getattr(value, each.name) for each in declared_fields(value)}
    return value.model_dump() if hasattr(value, "model_dump") else value


def first_of(fields: Fields, *names: str) -> Any:
    """SDKs spell one field in several ways, and fill the absent ones with `None`."""
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def fields_of(name: str, value: object) -> Fields:
    if not isinstance(value := plain(value), Mapping):
        raise checks.invalid(name, "an object", value)
    return value


def list_of(name: str, value: object) -> list[Any]:
    if not isinstance(value, list | tuple | None):
        raise checks.invalid(name, "a list", value)
    return list(value or ())


def blocks_of(content: object) -> list[Any]:
    if not isinstance(content, str | list | tuple | None):
        raise checks.invalid("content", "a text or a list of blocks", content)
    return [content] if isinstance(content, str) else list(content or ())


def whole(text: str) -> str:
    """JavaScript cuts texts inside characters.

    >>> whole("Loved it \\ud83d") == "Loved it \\ufffd"
    True
    """
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_json(data: object) -> str:
    try:
        return whole(json.dumps(data, ensure_ascii=False, default=str))
    except (TypeError, ValueError, RecursionError):
        raise checks.invalid("A tool's data", "what JSON can hold", data) from None


def call(name: object, arguments: object, id: object = None) -> Call:
    if not isinstance(name, str) or not name.strip():
        raise InvalidInputError(f"A tool call must be an object with a name, not {checks.quoted(name)}.")
    given = {} if arguments is None or arguments == "" else _storable(arguments)
    return Call(whole(name), given, whole(id) if isinstance(id, str) and id else None)


def result(content: object, failed: object = False) -> Result:
    """Logs also keep results as the data that the tool gave, before it was turned into text."""
    if content is None or isinstance(content, str):
        return Result(whole(content or ""), bool(failed))
    items = list(map(plain, content)) if isinstance(content, list | tuple) else []
    blocks = [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]
    typed = [block for block in blocks if isinstance(block, Mapping)]
    text = "\n".join(
        b["text"] for b in typed if b.get("type") in TEXT_TYPES and isinstance(b.get("text"), str)
    )
    has_media = any(block.get("type") in ("image", "document") for block in typed)
    if has_media or (text and not all(isinstance(item, str) for item in items)):
        return Result(whole(text), bool(failed))
    return Result(as_json(content), bool(failed))


def _storable(arguments: object) -> object:
    """Models do write broken JSON, and that is a part of their record: it is kept as text."""
    if not isinstance(arguments, str) and _can_store(arguments):
        return arguments
    text = whole(arguments) if isinstance(arguments, str) else as_json(arguments)
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return parsed if _can_store(parsed) else text


def _can_store(arguments: object) -> bool:
    try:
        checks.context_json({"": [{"": arguments}]})  # As deep as a parallel call's are kept.
    except InvalidInputError:
        return False
    return True
