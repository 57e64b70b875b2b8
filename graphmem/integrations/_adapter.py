"""The options of every adapter."""

from typing import Any

from graphmem import checks
from graphmem.integrations._adviser import Adviser, AnyPolicy
from graphmem.integrations._placing import Placer


class Adapter:
    def __init__(
        self,
        policy: AnyPolicy,
        *,
        timeout: float = 2.0,
        lessons: str | None = None,
        context: dict[str, Any] | None = None,
        keep_advice: bool | None = None,
    ) -> None:
        """`timeout` is the seconds to wait for each call. `lessons` and `context` are as in `advise`.

        With `keep_advice`, a turn's advice stays in the later requests of its chat, but not in the history.
        By default it does for the models whose prompt cache needs that.
        """
        self._adviser = Adviser(policy, timeout, lessons, context)
        self._placer = Placer(None if keep_advice is None else checks.flag("keep_advice", keep_advice))
