"""The callback by which long work reports its progress."""

from collections.abc import Callable

# Gets a stage's name, and the share of that stage that is done.
Progress = Callable[[str, float], None]


def unwatched(stage: str, share: float) -> None:
    pass
