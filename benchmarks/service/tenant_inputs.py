"""The part of `inputs` for the file of tenants."""

import csv
import io
import itertools

from graphmem import InvalidInputError, MemoryConfig
from graphmem.server.tenants import read_tenants

TOKENS = [f"the-token-number-{number}" for number in range(4)]
TABLE = [
    ["tenant", "token", "read_token", "db"],
    ["acme", TOKENS[0], TOKENS[1], "acme.db"],
    ["zenith", f"{TOKENS[2]} {TOKENS[3]}", "", "zenith.db"],
]
# What a person might type by mistake, beside the table's own cells.
SLIPS = ["ACME", "./acme.db", "ACME.db", "acme.db-wal", "no/acme.db", ".", ":memory:", "#", "arango_database"]


def trial(inputs, folder):
    """Whether a changed file was taken, and the failure.

    A refusal must name the file and no token. Tenants that are taken must share no name, token or store.
    """
    table = [list(row) for row in TABLE]
    for _ in range(inputs.choice([1, 1, 2, 3])):
        row = inputs.choice(table)
        cell = inputs.choice([*itertools.chain(*TABLE), *SLIPS])
        row[inputs.choice(range(len(row)))] = cell if inputs.chance() < 0.7 else inputs.anything(1)
    table = [row[: inputs.choice([1, 3, 4, 4, 4, 4, 4, 4, 4, 4])] for row in table]
    csv.writer(text := io.StringIO(), delimiter=inputs.choice(",,;\t")).writerows(table)
    encoding = inputs.choice(["utf-8"] * 7 + ["utf-8-sig", "utf-16", "cp1252"])
    (file := folder / "tenants.csv").write_bytes(
        data := inputs.damaged(text.getvalue().encode(encoding, "replace"))
    )
    try:
        tenants = read_tenants(file, MemoryConfig())
    except InvalidInputError as error:
        is_clear = str(file) in str(error) and not any(token in str(error) for token in TOKENS)
        return False, not is_clear and f"{error} for {data!a:.600}"
    except Exception as error:
        return False, f"{error!r} for {data!a:.600}"
    tokens = [token for each in tenants for token in (*each.tokens, *each.read_tokens)]
    names, stores = zip(*((each.name.lower(), str(each.store.path).lower()) for each in tenants), strict=True)
    is_shared = any(len(set(each)) < len(each) for each in (tokens, names, stores))
    has_written = list(folder.iterdir()) != [file]
    return True, (is_shared or has_written) and f"{tenants} for {data!a:.600}"
