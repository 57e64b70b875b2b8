import gzip

import pytest

from graphmem import InvalidInputError
from graphmem.files.containers import archives
from tests.support.formats import zipped
from tests.support.logs import read

TABLE = b"state,action,reward\ns,a,1\n"
HUGE = TABLE + b"\n" * 3 * 2**20


@pytest.mark.parametrize(
    "packed",
    [
        gzip.compress(HUGE),
        zipped({"log.csv": HUGE}),
        zipped({"header.json": "{}", "samples/1.json": HUGE}),
        zipped({"xl/workbook.xml": HUGE}),
    ],
    ids=["gzip", "zip", "eval", "xlsx"],
)
def test_what_unpacks_past_the_limit_is_refused(monkeypatch, packed):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 2**20)
    with pytest.raises(InvalidInputError, match="unpacks past the limit: to over 1 MB, and over 200 times"):
        read(packed)


def test_a_large_file_that_packs_as_logs_do_is_read(monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 10)
    assert len(read(gzip.compress(TABLE))) == len(read(zipped({"log.csv": TABLE}))) == 1
