"""Files for frames to read, and what a snapshot keeps of a frame."""

import json
import uuid

import pyarrow as pa
from pyarrow import parquet

from gqt_runner.capture.capture import contents


def write_lake(folder):
    """`events` in 8 partitions, and `users`. The files' names are different each time."""
    ids = range(400)
    events = {"id": ids, "user_id": [n % 20 for n in ids], "day": [n % 8 for n in ids]}
    parquet.write_to_dataset(pa.table(events), folder / "events", partition_cols=["day"])
    (folder / "users").mkdir()
    users = pa.table({"uid": range(20), "name": [f"n{n}" for n in range(20)]})
    parquet.write_table(users, folder / "users" / f"{uuid.uuid4()}.parquet")
    return folder


def entry(planned):
    [seen] = contents(planned)[1]
    return json.dumps(seen.entry())
