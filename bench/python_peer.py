"""The Python package of Sumac or of DuckDB as a benchmark worker: one JSON request and reply a line.

Its arguments are the package, the number of threads, and the form of the frame x.
"""

from __future__ import annotations

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq


class Answer(Protocol):
    def df(self) -> object: ...


def load(form: str, path: str, text: list[str]) -> object:
    """Read the H2O data as the library itself would."""
    if form == "pyarrow":
        return pq.read_table(path)
    if form == "Polars":
        return importlib.import_module("polars").read_parquet(path)
    # DuckDB converts every column of text for every query, so it is given few that are not read.
    keys = {"numbers": ["id4", "id6"], "unshared": ["id1"]}.get(
        kind := form.split()[1], ["id1", "id3"]
    )
    pandas = importlib.import_module("pandas")
    frame = pandas.read_parquet(path, columns=[*keys, "v1", "v3"])
    if kind == "unshared":  # each row has an object of its own, as when a program has made them
        return frame.assign(id1=pandas.Series(pa.array(frame["id1"]).to_pylist(), dtype=object))
    if kind == "object":  # rows share their objects, as when pandas 2 has read a file
        frame = frame.astype(dict.fromkeys(keys, "category"))
    return frame.astype({name: kind for name in keys if name in text})


def main() -> None:
    package, threads, form = sys.argv[1:]
    try:
        module = importlib.import_module(package)
    except ImportError:
        print(json.dumps({"version": ""}), flush=True)
        return
    pa.set_cpu_count(int(threads))
    frames: dict[str, object] = {}
    run: Callable[[str], Answer]
    if package == "sumac":
        connection = module.connect(threads=int(threads), autocommit=True)
        run = lambda sql: connection.sql(sql, **frames)
    else:
        settings = {"threads": int(threads), "preserve_insertion_order": False}
        connection = module.connect(config=settings)
        run = connection.execute

    print(json.dumps({"version": getattr(module, "__version__", "this build")}), flush=True)
    answer = None
    for line in sys.stdin:
        request = json.loads(line)
        if request["op"] == "run":
            answer = None
        start = time.perf_counter()
        if request["op"] == "run":
            answer = run(request["sql"]).df()
        elif request["op"] == "save":
            pq.write_table(pa.Table.from_pandas(answer), request["path"])
        else:
            frames[request["table"]] = load(form, request["path"], request["enums"])
            if package == "duckdb":  # it is spared the time to find the frame
                connection.register(request["table"], frames[request["table"]])
        print(json.dumps({"seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main()
