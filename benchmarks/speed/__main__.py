import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import backups, measure, memories, scale
from benchmarks.speed.workload import Run

PARTS = {"memories": memories.measure, "backups": backups.measure, "scale": scale.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print graphmem's speed beside its peers', as a table.")
    parser.add_argument(
        "--quick", action="store_true", help="a small size and no peers: only proves that it runs"
    )
    parser.add_argument("--no-peers", action="store_true", help="measure graphmem alone")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
    parser.add_argument("--arango-url", help="measure on this server, in databases of its own")
    options = parser.parse_args()
    measure.print_header()
    with tempfile.TemporaryDirectory() as folder:
        peers = not (options.quick or options.no_peers)
        run = Run(1000 if options.quick else 100_000, Path(folder), peers, options.arango_url)
        for part in options.only or PARTS:
            PARTS[part](run)


if __name__ == "__main__":
    main()
