import pytest

from graphmem import InvalidInputError, check_file, import_file
from tests.support.logs import stream

LOG = "Situation,action,reward\nparcel is late,track,1\nparcel is lost,resend,5\n"


@pytest.mark.parametrize("reach", ["local"], indirect=True)
def test_a_checked_file_is_previewed_stored_and_analysed_in_turn(mem, policy):
    with check_file(stream(LOG), columns={"state": "Situation"}) as checked:
        assert checked.preview().added == checked.preview(mem).added == 2 and mem.policies() == []
        assert checked.store(mem).added == 2 and policy.analysis() is None
        assert checked.preview(mem).already_present == 2
        assert checked.analyze(mem) == {"default": policy.analysis()}
    assert policy.best_action("parcel is lost").action == "resend"


@pytest.mark.parametrize("reach", ["remote"], indirect=True)
def test_a_remote_memory_takes_no_files_and_says_where_they_go(mem):
    with pytest.raises(InvalidInputError, match="beside the store"):
        import_file(mem, stream(LOG))


def test_a_bad_file_is_refused_with_no_store_at_hand():
    with (
        pytest.raises(InvalidInputError, match="lots"),
        check_file(stream("state,action,reward\ns,a,lots\n")),
    ):
        pass
