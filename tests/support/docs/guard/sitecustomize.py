"""Keeps an example to its own server. Python imports this file by itself in each process that one starts."""

import os
import socket
from pathlib import Path

_LOOPBACK = ("127.0.0.1", "localhost")


def guards():
    """Replacements for the functions of `socket`, as `(owner, name, function)`."""
    port, log = int(os.environ["DOCS_PORT"]), Path(os.environ["DOCS_REFUSED"])

    def guarded(owner, name, allows):
        real = getattr(owner, name)

        def guard(first, second, *more, **keywords):
            address = second if owner is socket.socket else (first, second)
            if isinstance(address, tuple) and not allows(*address[:2]):
                # An adapter swallows errors, so the test reads this file.
                with log.open("a") as file:
                    print(name, address, file=file)
                raise PermissionError(f"An example may not {name} {address}.")
            return real(first, second, *more, **keywords)

        return owner, name, guard

    def is_ours(host, number):
        return host in _LOOPBACK and number == port

    def is_local(host, _):
        return (host.decode() if isinstance(host, bytes) else host) in (*_LOOPBACK, "::1")

    return [
        guarded(socket, "getaddrinfo", is_local),
        guarded(socket.socket, "bind", is_local),
        guarded(socket.socket, "connect", is_ours),
        guarded(socket.socket, "connect_ex", is_ours),
    ]


if __name__ == "sitecustomize":
    for replacement in guards():
        setattr(*replacement)
