"""How long work tells of itself."""

from collections.abc import Callable

# Gets a stage's name, and the share of that stage that is done.
Progress = Callable[[str, float], None]


def unwatched(stage: str, share: float) -> None:
    pass
