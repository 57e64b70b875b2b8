import os
import traceback
from pathlib import Path

import pytest

from graphmem import AgentMemory, ArangoConfig, InvalidInputError, MemoryConfig
from graphmem.config import store_file

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def set_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GRAPHMEM_")]:
        monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"GRAPHMEM_{name.upper()}", value)

    return set_variables


def test_with_no_variables_the_store_is_a_file_here():
    config = MemoryConfig.from_env()
    assert (store_file(config), config.arango) == (Path.cwd() / "graphmem.db", None)


def test_every_setting_has_a_variable(set_variables):
    set_variables(embedding_model="other", create="no", timeout="2.5", cache_mb="64")
    set_variables(arango_url="https://a:1/, https://b:2", arango_username="me", arango_password=SECRET)
    set_variables(arango_database="mine", arango_ca_file="ca.pem", arango_one_shard="OFF")
    set_variables(arango_replication_factor="3", arango_write_concern="2")
    arango = ArangoConfig(
        url="https://a:1,https://b:2",
        username="me",
        password=SECRET,
        database="mine",
        ca_file="ca.pem",
        replication_factor=3,
        write_concern=2,
        one_shard=False,
    )
    expected = MemoryConfig(arango=arango, embedding_model="other", create=False, timeout=2.5, cache_mb=64)
    assert MemoryConfig.from_env() == expected
    assert SECRET not in repr(expected)


def test_two_stores_are_refused_unless_an_override_picks_one(set_variables):
    set_variables(db="a.db", arango_url="http://a:1")
    with pytest.raises(InvalidInputError, match="not both"):
        MemoryConfig.from_env()
    with pytest.raises(InvalidInputError, match="not both"):
        MemoryConfig(path="a.db", arango=ArangoConfig())
    assert MemoryConfig.from_env(path="b.db").arango is None


@pytest.mark.parametrize("name", ["arango_replication_factor", "arango_one_shard", "timeout"])
def test_a_variable_that_cannot_be_read_is_named(set_variables, name):
    set_variables(arango_url="http://a:1", **{name: "many"})
    with pytest.raises(InvalidInputError, match=f"GRAPHMEM_{name.upper()}"):
        MemoryConfig.from_env()


@pytest.mark.parametrize(
    "url", ["http://db", "https://db.example:8529", "http://[::1]:8529", "http://a/arango"]
)
def test_usual_urls_are_taken_with_or_without_a_slash(url):
    assert ArangoConfig(url=f" {url}/\n").url == url


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(
            ("url", url)
            for url in ("", "db:8529", "tcp://db:8529", "http://db:99999", "http://[", "http://a,", None)
        ),
        ("url", "http://db:8529/_db/_system/_admin/aardvark/index.html"),
        ("username", ""),
        ("username", "a:b"),
        ("database", "a/b"),
        ("database", ""),
        ("ca_file", "ca.pem"),
        ("replication_factor", 0),
        ("write_concern", 3),
        ("write_concern", True),
        ("one_shard", "yes"),
    ],
)
def test_a_bad_setting_is_named(field, value):
    with pytest.raises(InvalidInputError, match=field) as caught:
        ArangoConfig(**{"replication_factor": 2, field: value})
    assert caught.value.field == field


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: ArangoConfig(url=f"http://root:{SECRET}@db:8529"),
        lambda: ArangoConfig(url=f"http://root:{SECRET},x/y#@db:8529"),
        lambda: ArangoConfig(url=f"http://root:1234,{SECRET}@db:8529"),
        lambda: ArangoConfig(url=f"root:{SECRET}@db"),
        lambda: ArangoConfig(url=f"http://db:8529?password={SECRET}"),
        lambda: ArangoConfig(url=[f"http://root:{SECRET}@db"]),
        lambda: ArangoConfig(username=f"root:{SECRET}"),
        lambda: ArangoConfig(password=SECRET.encode()),
        lambda: ArangoConfig(password=f"{SECRET}\udc80"),
        lambda: MemoryConfig(arango={"password": SECRET}),
        lambda: MemoryConfig(path=f"http://root:{SECRET}@db:8529"),
        lambda: AgentMemory(ArangoConfig(password=SECRET)),
    ],
)
def test_no_error_shows_a_password(mistake):
    with pytest.raises(InvalidInputError) as caught:
        mistake()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
