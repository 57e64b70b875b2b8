import dataclasses
import io
import json

from graphmem import export_file, import_file
from graphmem.files.plan.planner import Plan
from graphmem.files.precheck import checked_files
from graphmem.files.readers.reader import Options
from graphmem.records.progress import unwatched
from graphmem.store.nodes import to_record


def stream(content):
    """Bytes, a text, or anything that JSON can hold."""
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def json_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def load(mem, content, **options):
    return import_file(mem, None if content is None else stream(content), **{"analyze": False} | options)


def read(content, **options):
    """The nodes that an import would store in an empty store."""
    options = Options(**options)
    with checked_files(stream(content), options) as staging, Plan(None, staging, options) as plan:
        plan.make(unwatched)
        steps = [node for part in plan.parts for node in part.nodes]
        return list(
            map(to_record, [*steps, *(node for batch in plan.chats.batches() for node in batch.inserts)])
        )


def exported(mem, **options):
    out = io.BytesIO()
    export_file(mem, out, **options)
    return out.getvalue()


def undated(records):
    return [dataclasses.replace(record, created_at=None) for record in records]
