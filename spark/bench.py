"""Runs one grouping through sumac_spark and through Spark's own groupBy, on a local cluster of two executors.

Prints, for each number of partitions, the best time and the bytes shuffled, and then how many distinct answers
each engine gave. Needs a sumac on PATH, and this package installed or src on PYTHONPATH.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sumac_spark import aggregate

ENGINES = {
    "spark": lambda df: df.groupBy("k").agg(F.sum("x"), F.stddev("x")),
    "sumac": lambda df: aggregate(df, "SELECT k, sum(x), stddev(x) FROM t GROUP BY k"),
}


def start(events):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": Path(events).as_uri(),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    return SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options).getOrCreate()


def shuffled_bytes(events):
    """Returns the bytes that each job group wrote to shuffles, from the log of a session that has stopped."""
    group_of, written = {}, {}
    (log,) = Path(events).glob("[!.]*")
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerJobStart":
            group_of |= dict.fromkeys(event["Stage IDs"], event["Properties"].get("spark.jobGroup.id"))
        elif event["Event"] == "SparkListenerTaskEnd":
            group = group_of[event["Stage ID"]]
            size = event["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            written[group] = written.get(group, 0) + size
    return written


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--groups", type=int, default=100_000)
    parser.add_argument("--partitions", type=int, nargs="+", default=[2, 7, 64])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    seconds, answers = {}, {name: set() for name in ENGINES}
    with tempfile.TemporaryDirectory() as events:
        spark = start(events)
        for partitions in args.partitions:
            # Each row depends on its number alone, so every partitioning holds the same rows.
            df = spark.range(args.rows, numPartitions=partitions).selectExpr(
                f"pmod(xxhash64(id), {args.groups}) AS k", "pmod(xxhash64(id, 1), 100000000) / 1e6 AS x"
            )
            for repeat in range(args.repeats):
                for name, run in ENGINES.items():
                    spark.sparkContext.setJobGroup(f"{name} {partitions} {repeat}", name)
                    began = time.perf_counter()
                    answer = run(df).toArrow()
                    seconds.setdefault((partitions, name), []).append(time.perf_counter() - began)
                    columns = answer.sort_by("k").columns
                    answers[name].add(tuple(tuple(column.to_pylist()) for column in columns))
        spark.stop()
        written = shuffled_bytes(events)

    print(f"{args.rows:,} rows, {args.groups:,} groups\n")
    print("| partitions | engine | seconds | to Spark's | shuffled MB |\n| --- | --- | --- | --- | --- |")
    for (partitions, name), times in seconds.items():
        ratio, size = min(times) / min(seconds[partitions, "spark"]), written[f"{name} {partitions} 0"]
        print(f"| {partitions} | {name} | {min(times):.2f} | {ratio:.2f} | {size / 1e6:.1f} |")
    print("\ndistinct answers:", ", ".join(f"{name} {len(seen)}" for name, seen in answers.items()))


if __name__ == "__main__":
    main()
