"""A policy's analysis, which is stored as base64 in parts so that no document is huge."""

import base64
from contextlib import suppress

from graphmem.store.arango.codec import key_of
from graphmem.store.arango.server import Session
from graphmem.store.arango.statements import Statement, insert, remove
from graphmem.store.soundness import UNSOUND

_PART = 2**20
_PARTS = "FOR a IN analyses FILTER a.policy_key == @policy_key RETURN [a.offset, a.data]"


def replace_analysis(policy_key: str, analysis: bytes) -> list[Statement]:
    """Statements that store the analysis in place of the policy's last one."""
    text = base64.b64encode(analysis).decode()
    parts = [
        {"_key": f"{policy_key}-{at}", "policy_key": policy_key, "offset": at, "data": text[at : at + _PART]}
        for at in range(0, len(text) or 1, _PART)
    ]
    return [remove("analyses", "d.policy_key == row", [policy_key]), insert("analyses", parts)]


def read_analysis(session: Session, policy: str) -> bytes | None:
    """The policy's analysis, or `None` if it has none or that is damaged."""
    parts = list(session.rows(_PARTS, 16, policy_key=key_of(policy)))
    with suppress(*UNSOUND):
        return base64.b64decode("".join(data for _, data in sorted(parts))) if parts else None
    return None
