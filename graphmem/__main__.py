"""The `graphmem` command, which says what to install where the command line itself is missing."""

import sys

from graphmem.extras import MissingExtraError, needing
from graphmem.signals import stop_on_signals


def main() -> None:
    stop_on_signals()
    try:
        with needing("cli", "The command line"):
            from graphmem import cli
    except MissingExtraError as error:
        sys.exit(f"Error: {error}")
    cli.main()


if __name__ == "__main__":
    main()
