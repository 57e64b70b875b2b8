import pytest

from graphmem.embedders.scripts import MULTILINGUAL_MODEL
from tests.support.logs import load

TEXTS = {
    "พัสดุยังมาไม่ถึง": True,
    "User: 包裹没有送到": True,
    "Посылка A17 не пришла": True,
    "Le colis n'est pas arrivé": False,
}


@pytest.mark.parametrize("text", TEXTS)
def test_a_script_that_the_default_model_cannot_read_gets_a_note_that_names_another(real_mem, text):
    report = load(real_mem, [{"state": text, "action": "track", "reward": 1}])
    for said in (" ".join(report.notes), str(real_mem.policy().analyze())):
        assert (MULTILINGUAL_MODEL in said) == TEXTS[text]


def test_a_users_own_embedder_gets_no_such_note(mem):
    assert load(mem, [{"state": "包裹没有送到", "action": "track", "reward": 1}]).notes == []
