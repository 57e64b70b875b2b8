"""A chat from a file. It needs no store, so it serves a remote memory too."""

from typing import Any

from graphmem.files.containers.source import File
from graphmem.files.messages import messages_in


def read_messages(file: File) -> list[Any]:
    """Read one chat from a file, for the calls that take `messages`.

    Args:
        file: A path or a binary stream. It may hold a JSON list of messages, one message a line, an object
            with `messages`, or one session of a coding agent.
    """
    return messages_in(file)
