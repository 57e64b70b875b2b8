"""A client of the application, in this process."""

import contextlib
import json

from starlette.testclient import TestClient

from graphmem import Step
from graphmem.server.config import ServerConfig
from graphmem.server.http.app import create_app

RECORD_STEPS = "mutation ($steps: [StepInput!]!) { recordSteps(steps: $steps) { ids } }"
JSON = {"content-type": "application/json"}

# Restarting pays now and fails later.
RUNBOOK = [
    Step("disk is full", "restart", 1, episode="hasty", id="h0"),
    Step("service keeps crashing", "page someone", -10, episode="hasty", terminated=True, id="h1"),
    Step("disk is full", "rotate logs", 0, episode="careful", id="c0", context={"customer": "acme"}),
    Step("space was freed", "close ticket", 5, episode="careful", terminated=True, id="c1"),
]


class Client:
    def __init__(self, http):
        self.http = http

    @classmethod
    @contextlib.contextmanager
    def of(cls, memory, **settings):
        with TestClient(create_app(memory, ServerConfig(**settings)), base_url="http://localhost") as http:
            yield cls(http)

    def post(self, query, headers=None, /, **variables):
        body = json.dumps({"query": query, "variables": variables})
        return self.http.post("/graphql", content=body, headers=JSON | (headers or {}))

    def __call__(self, query, /, **variables):
        """The value of the query's one root field."""
        reply = self.post(query, **variables).json()
        assert "errors" not in reply, reply["errors"]
        (value,) = reply["data"].values()
        return value

    def error(self, query, /, **variables):
        """The first error's message, with its extensions."""
        reply = self.post(query, **variables)
        assert reply.status_code == 200
        error = reply.json()["errors"][0]
        return {"message": error["message"], **error["extensions"]}
