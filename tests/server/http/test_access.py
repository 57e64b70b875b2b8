import pytest

from graphmem import InvalidInputError
from graphmem.server.config import ServerConfig

READ = "{ policies { name } }"
WRITE = 'mutation { recordReward(input: {state: "a", action: "b", reward: 1}) { id } }'
TOKENS = {"token": "writer-secret", "read_token": "reader-secret"}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def test_graphql_and_metrics_need_the_token_and_the_rest_does_not(serving):
    api = serving(**TOKENS)
    wrong = [
        {},
        bearer(""),
        bearer("writer-secre"),
        bearer("writer-secret!"),
        {"authorization": b"Bearer \xff"},
    ]
    for headers in [*wrong, {"authorization": "Basic writer-secret"}]:
        for reply in (
            api.post(READ, headers),
            api.http.get("/graphql", params={"query": READ}, headers=headers | {"accept": "text/html"}),
            api.http.get("/metrics", headers=headers),
        ):
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    assert api.post(WRITE, bearer("writer-secret")).json()["data"]["recordReward"]
    assert api.http.get("/metrics", headers=bearer("reader-secret")).status_code == 200
    assert [api.http.get(path).status_code for path in ("/healthz", "/readyz", "/")] == [200] * 3
    assert "query page" in api.http.get("/graphql", headers={"accept": "text/html"}).text


@pytest.mark.parametrize("tokens", [TOKENS, {"read_token": "reader-secret"}])
def test_the_read_token_cannot_mutate(serving, tokens):
    api, headers = serving(**tokens), bearer("reader-secret")
    both = {"query": f"query R {READ} {WRITE.replace('mutation', 'mutation W')}", "operationName": "W"}
    assert api.http.post("/graphql", json=both, headers=headers).status_code == 403
    assert api.post(WRITE, headers).json()["errors"][0]["extensions"] == {"code": "FORBIDDEN"}
    assert api.post(WRITE, bearer("")).status_code == 401
    assert api.post(READ, headers).json() == {"data": {"policies": []}}


def test_another_sites_page_can_neither_read_nor_write(api, mem):
    for origin in ("https://other.example", "http://localhost:3000", "null"):
        reply = api.post(WRITE, {"origin": origin})
        assert reply.status_code == 403
        assert "access-control-allow-origin" not in reply.headers
    assert api.post(WRITE, {"host": "other.example", "origin": "http://other.example"}).status_code == 403
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"):
        assert api.post(WRITE, {"content-type": kind}).status_code == 415
    assert api.http.get("/graphql", params={"query": WRITE}).status_code == 405
    assert mem.policies() == []
    assert api.post(READ, {"origin": "http://localhost"}).status_code == 200
    assert api.http.get("/graphql", params={"query": READ}).json() == {"data": {"policies": []}}


def test_cors_is_on_for_listed_origins_only(serving):
    api = serving(allowed_origins=("https://app.example",), **TOKENS)
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for origin, allowed in (("https://app.example", True), ("https://other.example", False)):
        preflight = api.http.options("/graphql", headers=asking | {"origin": origin})
        reply = api.post(READ, {"origin": origin} | bearer("reader-secret"))
        for each in (preflight, reply):
            assert (each.status_code == 200) == allowed
            assert each.headers.get("access-control-allow-origin") == (origin if allowed else None)


@pytest.mark.parametrize(
    ("settings", "also_answered"),
    [
        ({}, []),
        ({"allowed_hosts": ("Memory.Example",)}, ["memory.example"]),
        ({"host": "0.0.0.0", "allow_no_token": True}, ["api:8000"]),
        ({"host": "0.0.0.0", **TOKENS}, ["api:8000", "memory.example", "localhost.example"]),
        ({"host": "0.0.0.0", "allowed_hosts": ("memory.example",), **TOKENS}, ["api:8000", "memory.example"]),
    ],
)
def test_which_host_names_are_answered(serving, settings, also_answered):
    api, always = serving(**settings), ["localhost:8000", "127.0.0.1", "[::1]:8000"]
    hosts = [*always, "api:8000", "memory.example", "localhost.example"]
    answered = [h for h in hosts if api.post(READ, {"host": h} | bearer("reader-secret")).status_code == 200]
    assert answered == always + also_answered


def test_the_explorer_may_load_only_its_own_files(api):
    assert api.http.get("/").headers["content-security-policy"].startswith("default-src 'self';")
    assert api.http.get("/explorer/index.html").text == api.http.get("/").text
    assert [api.http.get(f"/explorer/{name}").status_code for name in ("%2e%2e/app.py", "%00", "")] == [
        404
    ] * 3


def test_only_a_browser_gets_the_query_page_and_under_the_explorers_policy(api):
    page = api.http.get("/graphql", headers={"accept": "text/html"})
    assert page.headers["content-security-policy"] == api.http.get("/").headers["content-security-policy"]
    assert (page.headers["content-type"], page.headers["vary"]) == ("text/html; charset=utf-8", "Accept")
    assert api.http.get("/graphql").json()["errors"][0]["extensions"]["code"] == "BAD_REQUEST"
    assert (
        api.http.get("/graphql", headers={"accept": "text/html", "host": "other.example"}).status_code == 403
    )


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HOST": "0.0.0.0"}, "--allow-no-token"),
        ({"HOST": "0.0.0.0", "TOKEN": " "}, "GRAPHMEM_TOKEN"),
        ({"TOKEN": "a secret"}, "without spaces"),
        ({"TOKEN": "secret", "READ_TOKEN": "secret"}, "must differ"),
        ({"PORT": "70000"}, "port"),
        ({"MAX_BATCH": "many"}, "GRAPHMEM_MAX_BATCH"),
        ({"WORKERS": "0"}, "workers"),
        ({"ALLOWED_ORIGINS": "*"}, "allowed_origins"),
    ],
)
def test_an_unusable_setting_is_refused_without_showing_a_token(monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"GRAPHMEM_{name}", value)
    with pytest.raises(InvalidInputError, match=cause) as raised:
        ServerConfig.from_env()
    assert "secret" not in str(raised.value)


def test_settings_come_from_variables_with_flags_on_top(monkeypatch):
    for name, value in {"TOKEN": "secret\n", "PORT": "1", "HOST": "0.0.0.0", "ALLOWED_HOSTS": "a, b"}.items():
        monkeypatch.setenv(f"GRAPHMEM_{name}", value)
    config = ServerConfig.from_env(port=0, host=None)
    assert config == ServerConfig(token="secret", port=0, host="0.0.0.0", allowed_hosts=("a", "b"))
    assert "secret" not in repr(config)


@pytest.mark.parametrize(
    "field",
    [
        'teach(text: "t") { id }',
        'ban(action: "a") { id }',
        'dropRule(id: "r")',
        'renameAction(old: "a", new: "b")',
    ],
)
def test_the_owners_rules_need_the_write_token(serving, field):
    api, query = serving(**TOKENS), f"mutation {{ {field} }}"
    assert api.post(query, bearer("reader-secret")).status_code == 403
    assert "errors" not in api.post(query, bearer("writer-secret")).json()
