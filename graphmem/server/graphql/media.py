"""The two media types of a GraphQL response, and which one a client prefers."""

import re

GRAPHQL_RESPONSE = "application/graphql-response+json"

_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]*)?)")


def prefers_graphql_response(accept: str) -> bool:
    """Whether an `Accept` header ranks GraphQL's own type above `application/json`, or names it as equal.

    A client that accepts anything gets `application/json`, as such clients always have.

    >>> prefers_graphql_response("application/graphql-response+json, application/json;q=0.9")
    True
    >>> prefers_graphql_response("*/*")
    False
    """
    qualities = {
        entry.partition(";")[0].strip(): float(found[1]) if (found := _QUALITY.search(entry)) else 1.0
        for entry in accept.lower().split(",")
    }
    any_type = qualities.get("application/*", qualities.get("*/*", 0.0))
    own, plain = qualities.get(GRAPHQL_RESPONSE, any_type), qualities.get("application/json", any_type)
    return own > plain or (own == plain > 0 and GRAPHQL_RESPONSE in qualities)
