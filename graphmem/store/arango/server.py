"""Running work on the server: queries, transactions, bounded retries, failover and clear errors."""

import itertools
import random
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from numbers import Number
from typing import Any, TypeVar, cast

from arango.client import ArangoClient
from arango.cursor import Cursor
from arango.database import Database, StandardDatabase
from arango.exceptions import ArangoServerError
from arango.request import Request

from graphmem.config import ArangoConfig
from graphmem.errors import StoreError, StoreUnavailableError
from graphmem.store.arango.transport import OutageError, open_client

T = TypeVar("T")

# ArangoDB's error numbers.
NO_COLLECTION, NO_DATABASE = 1203, 1228
_RESOURCE_LIMIT, _READ_ONLY = 32, 1004
# Lock timeout, locked, write-write conflict, and a key that another writer has just taken, as the server or
# an ASSERT of ours finds it.
_CONFLICTS = (18, 28, 1200, 1210, 1593)
# A full disk, an I/O error, too few replicas, cluster timeouts and changes of leader, a query that ran out of
# time, and a cursor or transaction that a restart took.
_OUTAGES = (1104, 1305, 1429, 1457, 1465, 1478, 1495, 1496, 1500, 1600, 1654, 1655)

# How long an outage is waited out within one call.
OUTAGE_SECONDS = 2.0
_WHOLE_RESULT = 1_000_000


class RefusedError(StoreError):
    """The server refused a request, and would do so again."""

    def __init__(self, message: str, number: int | None, status: int) -> None:
        super().__init__(message)
        self.number, self.status = number, status

    @property
    def is_about_rights(self) -> bool:
        """Whether the user may not do this, or the server is in read-only mode."""
        return self.status in (401, 403)


class Session:
    """One thread's use of the database, inside a transaction or not."""

    def __init__(self, server: "Server", db: Database) -> None:
        self._server = server
        self.db = db

    def rows(self, query: str, page: int = _WHOLE_RESULT, /, **values: Any) -> Iterator[Any]:
        """Yield the query's results, `page` in each request. Only the `values` that it names are bound."""
        named = set(re.findall(r"@(\w+)", query))
        paged = page != _WHOLE_RESULT
        cursor = self.db.aql.execute(
            query,
            bind_vars={name: value for name, value in values.items() if name in named},
            batch_size=page,
            stream=paged,
            # Loops are written in the order that their indexes serve, so trying others only costs time.
            optimizer_rules=["-interchange-adjacent-enumerations"],
            # The driver would send 0, which lifts the server's own limit.
            memory_limit=cast(int, None),
            # So that a write which its sender has given up on cannot land much later.
            max_runtime=None if paged else cast(Number, self._server.timeout),
        )
        assert isinstance(cursor, Cursor)
        try:
            yield from cursor
        finally:
            if cursor.has_more():
                self._server.abandon(f"/_api/cursor/{cursor.id}")

    def all(self, query: str, /, **values: Any) -> list[Any]:
        return list(self.rows(query, **values))

    def first(self, query: str, /, **values: Any) -> Any:
        return next(iter(self.all(query, **values)), None)

    @contextmanager
    def transaction(
        self, *, read: Collection[str] = (), write: Collection[str] = (), exclusive: Collection[str] = ()
    ) -> Iterator["Session"]:
        """Give a session on one snapshot, whose writes are committed unless the block raises."""
        db = cast(StandardDatabase, self.db).begin_transaction(
            sorted(read), sorted(write), sorted(exclusive), lock_timeout=max(1, int(self._server.timeout))
        )
        try:
            yield Session(self._server, db)
            db.commit_transaction()
        except BaseException:
            self._server.abandon(f"/_api/transaction/{db.transaction_id}")
            raise


class Server:
    """Thread-safe access to one database, which stays with one coordinator until that fails."""

    def __init__(self, config: ArangoConfig, timeout: float) -> None:
        self.config, self.timeout = config, timeout
        self._urls = config.url.split(",")
        random.shuffle(self._urls)  # Spreads replicas over the coordinators.
        self._url = self._urls[0]
        self._lock = threading.Lock()
        self._idle: dict[str, list[ArangoClient]] = {url: [] for url in self._urls}
        self._abandoned: list[str] = []
        self._closed = False
        # Mends the loss through the server that it is given, which has no such hook.
        self.on_lost_database: Callable[[Server], None] | None = None
        self._mending = threading.Lock()

    def close(self) -> None:
        if self._abandoned and not self._closed:
            with suppress(OutageError, StoreError), self._session(self._url, self.config.database):
                pass
        with self._lock:
            self._closed = True
            for clients in self._idle.values():
                while clients:
                    clients.pop().close()

    def abandon(self, endpoint: str) -> None:
        """Have this cursor or transaction deleted as soon as the server answers: it may hold locks."""
        # No lock: the garbage collector may call this, through a cursor's generator, while one is held.
        self._abandoned.append(endpoint)

    def run(self, work: Callable[[Session], T], *, database: str | None = None) -> T:
        """Give the result of `work`, repeating it after a conflict or an outage. That must be safe."""
        try:
            return self._retry(work, database or self.config.database)
        except RefusedError as error:
            if not self.on_lost_database or error.number not in (NO_DATABASE, NO_COLLECTION):
                raise
            # A collection may be missing because another thread is creating it right now.
            with self._mending:
                if error.number == NO_DATABASE:
                    with closing(Server(self.config, self.timeout)) as plain:
                        self.on_lost_database(plain)
        return self._retry(work, database or self.config.database)

    def all(self, query: str, /, **values: Any) -> list[Any]:
        """The results of one query that is safe to repeat."""
        return self.run(lambda session: session.all(query, **values))

    def _retry(self, work: Callable[[Session], T], database: str) -> T:
        deadline = time.monotonic() + self.timeout
        outages: list[float] = []
        for attempt in itertools.count():
            url = self._url
            try:
                with self._session(url, database) as session:
                    return work(session)
            except OutageError as error:
                outage: str | None = str(error)
            except ArangoServerError as error:
                if error.error_code not in _CONFLICTS + _OUTAGES:
                    raise self._refusal(error, url) from None
                outage = error.message if error.error_code in _OUTAGES else None
            now = time.monotonic()
            if outage:
                outages.append(now)
                self._url = self._urls[(self._urls.index(url) + 1) % len(self._urls)]
                if now > deadline or (len(outages) >= len(self._urls) and now > outages[0] + OUTAGE_SECONDS):
                    raise StoreUnavailableError(
                        f"ArangoDB at {url} is unavailable: {outage}. Check that it runs, and try again. "
                        "A write may have been stored all the same, so send it with the same ids."
                    )
            elif now > deadline:
                break
            else:
                outages.clear()
            time.sleep(random.uniform(0, min(0.002 * 2 ** min(attempt, 10), 0.25 if outage else 0.05)))
        raise self.busy()

    def busy(self) -> StoreUnavailableError:
        """The error for a write that conflicts kept out until the timeout."""
        return StoreUnavailableError(
            f"Other writers kept the store busy for {self.timeout:g} s. Try again, or raise the timeout."
        )

    @contextmanager
    def _session(self, url: str, database: str) -> Iterator[Session]:
        # The driver does not promise that threads can share a client.
        with self._lock:
            if self._closed:
                raise StoreError("The store is closed.")
            idle = self._idle[url]
            client = idle.pop() if idle else open_client(url, self.config, self.timeout)
        db = client.db(database, self.config.username, self.config.password)
        try:
            self._clean_up(db)
            yield Session(self, db)
        except OutageError:
            raise
        except BaseException:
            with suppress(OutageError):
                self._clean_up(db)
            raise
        finally:
            with self._lock:
                if self._closed:
                    client.close()
                else:
                    idle.append(client)

    def _clean_up(self, db: StandardDatabase) -> None:
        """Delete the cursors and transactions that were abandoned."""
        for endpoint in list(self._abandoned):
            # A refusal means that it has ended already.
            db.conn.send_request(Request("delete", endpoint))
            with suppress(ValueError):
                self._abandoned.remove(endpoint)

    def _refusal(self, error: ArangoServerError, url: str) -> RefusedError:
        user, database = repr(self.config.username), repr(self.config.database)
        if error.http_code == 401:
            message = (
                f"ArangoDB at {url} refused the login of {user}: the password is wrong, or the user has no "
                f"access to a database {database}. Check GRAPHMEM_ARANGO_USERNAME and "
                "GRAPHMEM_ARANGO_PASSWORD."
            )
        elif error.error_code == _READ_ONLY:
            message = (
                f"ArangoDB refused the write: {user} may only read {database}, or the server is in read-only "
                "mode. Grant the user Read/Write on its collections, or end that mode."
            )
        elif error.http_code == 403:
            message = f"ArangoDB does not let {user} do this. Grant the user Administrate on {database}."
        elif error.error_code == _RESOURCE_LIMIT:
            message = (
                f"This is more than ArangoDB does at once ({error.error_message}). Do it in parts, or raise "
                "the server's --transaction.streaming-max-transaction-size and --query.memory-limit."
            )
        else:
            message = f"ArangoDB at {url} refused a request on {database}: {error.message}"
        return RefusedError(message, error.error_code, error.http_code)
