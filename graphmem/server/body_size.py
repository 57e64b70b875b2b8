"""The number of a body's values, counted before parsing, when two bytes can become a hundred in memory."""

import numpy as np
from google.protobuf.descriptor import Descriptor

VARINT, LENGTH = 0, 2
FIXED_SIZES = {1: 8, 5: 4}
_BLOCK = 2**20


def has_more_json_values(body: bytes, limit: int) -> bool:
    """Whether a JSON body has more than `limit` values."""
    if len(body) <= limit or sum(map(body.count, b",[{")) <= limit:
        return False
    data = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    values, starts_in_text = 0, False
    for start in range(0, len(data), _BLOCK):
        block = data[start : start + _BLOCK]
        is_in_text = np.logical_xor.accumulate(block == ord('"')) ^ starts_in_text
        values += sum(map(block[~is_in_text].tobytes().count, b",[{"))
        starts_in_text = bool(is_in_text[-1])
    return values > limit


def has_more_protobuf_fields(body: bytes, kind: Descriptor, limit: int) -> bool:
    """Whether a message of that kind has more than `limit` fields, at any depth.

    Gives false for a message that cannot be followed, since the parser refuses that.
    """
    if len(body) <= 2 * limit:
        return False
    inner, at, end = _messages_in(kind, {}), 0, len(body)
    outer: list[tuple[_Messages, int]] = []
    try:
        for _ in range(limit + 1):
            while at >= end:
                inner, end = outer.pop()
            tag, at = (body[at], at + 1) if body[at] < 128 else varint(body, at)
            if tag & 7 not in (VARINT, LENGTH):
                at += FIXED_SIZES.get(tag & 7, 0)
                continue
            size, at = (body[at], at + 1) if body[at] < 128 else varint(body, at)
            if size and tag in inner:
                outer.append((inner, end))
                inner, end = inner[tag], at + size
            elif tag & 7 == LENGTH:
                at += size
    except IndexError:
        return False
    return True


class _Messages(dict[int, "_Messages"]):
    """A message type's layout: for the tag of each field that holds a message, that message's layout."""


def _messages_in(kind: Descriptor, known: dict[str, _Messages]) -> _Messages:
    if kind.full_name not in known:
        found = known[kind.full_name] = _Messages()
        for field in kind.fields:
            if field.message_type:
                found[field.number << 3 | LENGTH] = _messages_in(field.message_type, known)
    return known[kind.full_name]


def varint(body: bytes, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends. Raises `IndexError` if it is cut off or too long."""
    value = 0
    for size in range(10):
        value |= (body[at + size] & 127) << 7 * size
        if body[at + size] < 128:
            return value, at + size + 1
    raise IndexError
