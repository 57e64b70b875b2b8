"""The part of `kills` for a server of tenants, each of which teaches its own store under the same ids."""

import os
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.service.process import PATIENCE, ForkedServer, forked, toy_model
from benchmarks.service.teachings import Teachings
from graphmem import MemoryConfig
from graphmem.server.config import ServerConfig
from graphmem.server.http.runner import serve_tenants
from graphmem.server.tenants import read_tenants

TENANTS = ["aberdeen", "zanzibar"]


class TenantServer(ForkedServer):
    def __init__(self, file):
        super().__init__(MemoryConfig())
        self._file = file

    def connect_as(self, tenant):
        return self.connect(token=f"token-of-tenant-{TENANTS.index(tenant)}")

    def _launch(self):
        return forked(_serve, self._file, self._log)


def _serve(file, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    with toy_model():
        serve_tenants(
            read_tenants(file, MemoryConfig()),
            ServerConfig(port=0, tenants=str(file)),
            lambda url: print(f"{url}/", file=sys.stderr, flush=True),
        )


def run(folder, kills, seed=0):
    """Kill a server of tenants so many times, and give the figures and the failures."""
    failures, draw = [], random.Random(seed)

    def expect(holds, failure):
        if not holds:
            failures.append(f"After kill {number} of the tenants' server: {failure}.")

    lines = [f"{name},token-of-tenant-{place},{name}.db" for place, name in enumerate(TENANTS)]
    (file := folder / "tenants.csv").write_text("\n".join(["tenant,token,db", *lines]))
    ledgers = [Teachings(name, expect) for name in TENANTS]
    for number in range(kills + 1):
        with TenantServer(file) as server:
            for ledger in ledgers:
                with server.connect_as(ledger.owner) as ask:
                    if number == 0:
                        ledger.start(ask)
                    ledger.audit(ask)
            if number == kills:
                break
            answered = threading.Semaphore(0)
            with ThreadPoolExecutor(len(ledgers)) as threads:
                writers = [
                    threads.submit(
                        each.write_until_cut_off, server.connect_as(each.owner), f"{seed}.{number}", answered
                    )
                    for each in ledgers
                ]
                for _ in range(draw.randint(1, 20)):
                    answered.acquire(timeout=PATIENCE)
                time.sleep(draw.uniform(0, 0.1))
                server.process.kill()
            for writer in writers:
                writer.result()
    writes = sum((ledger.figures for ledger in ledgers), Counter())
    return Counter({"kills of a server of tenants": kills, "writes of tenants": writes.total()}), failures
