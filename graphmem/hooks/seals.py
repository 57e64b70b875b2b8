"""JSON with a checksum, so that a hook never acts on a file that a disk or an editor has changed."""

import json
from hashlib import blake2b
from typing import Any

_DIGITS = 16
_START = len('["", ') + _DIGITS


def sealed(value: object) -> bytes:
    """One line of JSON, with the value and its checksum."""
    return _with_checksum(json.dumps(value).encode())


def unsealed(data: bytes) -> Any:
    """The value that `sealed` was given. Raises `ValueError` if the data has changed since."""
    if data != _with_checksum(body := data[_START:-1]):
        raise ValueError("The checksum does not match.")
    return json.loads(body)


def _with_checksum(body: bytes) -> bytes:
    return b'["%s", %s]' % (blake2b(body, digest_size=_DIGITS // 2).hexdigest().encode(), body)
