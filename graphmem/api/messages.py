"""A chat from a file. It needs no store, so it serves a remote memory too."""

from typing import Any

from graphmem.files.containers.source import File
from graphmem.files.messages import messages_in


def read_messages(file: File) -> list[Any]:
    """The messages of the one chat in a path or a binary stream, for the calls that take `messages`.

    It may be a JSON list, a message a line, an object with `messages`, or one session of an agent's log.
    """
    return messages_in(file)
