"""Polars as a benchmark worker: one JSON request and one reply a line."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from typing import Literal, TypedDict

try:
    import polars as pl
except ImportError:
    print(json.dumps({"version": ""}), flush=True)
    sys.exit()

Engine = Literal["in-memory", "streaming"]
ENGINES: tuple[Engine, ...] = ("in-memory", "streaming")

# An engine this much slower than the other on a query is not tried on it again.
# A first run is cold, so it takes a wider gap to show that.
OUTPACED, OUTPACED_COLD = 1.3, 2.5


class Request(TypedDict):
    op: str
    table: str
    enums: list[str] | None
    path: str
    sql: str
    plan: str


def top_two(x: pl.LazyFrame) -> pl.LazyFrame:
    largest = x.drop_nulls("v3").group_by("id6").agg(pl.col("v3").top_k(2))
    return largest.explode("v3", empty_as_null=False)


def r_squared(x: pl.LazyFrame) -> pl.LazyFrame:
    return x.group_by("id2", "id4").agg(pl.corr("v1", "v2") ** 2)


# Queries of the table x that Polars' SQL lacks or runs more slowly.
PLANS: dict[str, Callable[[pl.LazyFrame], pl.LazyFrame]] = {
    "top_two": top_two,
    "r_squared": r_squared,
}


class Peer:
    def __init__(self) -> None:
        self.tables: dict[str, pl.LazyFrame] = {}
        self.engines: dict[str, list[Engine]] = {}
        self.answer = pl.DataFrame()

    def load(self, request: Request) -> None:
        casts = [pl.col(name).cast(pl.Categorical(name)) for name in request["enums"] or []]
        frame = pl.read_parquet(request["path"]).with_columns(casts)
        self.tables[request["table"]] = frame.rechunk().lazy()

    def time(self, request: Request, engine: Engine) -> float:
        self.answer = pl.DataFrame()
        start = time.perf_counter()
        if request["plan"]:
            query = PLANS[request["plan"]](self.tables["x"])
        else:
            query = pl.SQLContext(self.tables).execute(request["sql"])
        self.answer = query.collect(engine=engine)
        return time.perf_counter() - start

    def run(self, request: Request) -> float:
        """Return the time of the better engine."""
        gap = OUTPACED if request["sql"] in self.engines else OUTPACED_COLD
        engines = self.engines.setdefault(request["sql"], list(ENGINES))
        times = {engine: self.time(request, engine) for engine in engines}
        best = min(times.values())
        engines[:] = [engine for engine in engines if times[engine] < gap * best]
        return best

    def save(self, request: Request) -> None:
        plain = self.answer.with_columns(pl.col(pl.Categorical).cast(pl.String))
        plain.write_parquet(request["path"], compression="uncompressed", statistics=False)


def main() -> None:
    peer = Peer()
    operations: dict[str, Callable[[Request], float | None]] = {
        "load": peer.load,
        "run": peer.run,
        "save": peer.save,
    }
    print(json.dumps({"version": pl.__version__}), flush=True)
    for line in sys.stdin:
        request: Request = json.loads(line)
        try:
            reply = json.dumps({"seconds": operations[request["op"]](request)})
        except pl.exceptions.PolarsError as error:
            reply = json.dumps({"error": str(error)})
        print(reply, flush=True)


if __name__ == "__main__":
    main()
