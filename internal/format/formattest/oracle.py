"""pyarrow as an oracle for the Parquet and Arrow readers and writers.

dump FILE...         print each file's columns as JSON, spelled as formattest.Spell does
write FOLDER FORMAT  write one table of every type in many encodings, codecs and layouts
"""

import decimal
import json
import random
import struct
import sys
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
SIGNED = {8: "TINYINT", 16: "SMALLINT", 32: "INTEGER", 64: "BIGINT", 128: "HUGEINT"}


def float_bits(x):
    return "nan" if x != x else struct.pack(">d", x).hex()


def ranges(lists):
    """Returns which of its values each list has."""
    if pa.types.is_fixed_size_list(lists.type):
        size = lists.type.list_size
        return [slice(i * size, (i + 1) * size) for i in range(lists.offset, lists.offset + len(lists))]
    starts = lists.offsets.to_pylist()
    if hasattr(lists, "sizes"):
        return [slice(at, at + size) for at, size in zip(starts, lists.sizes.to_pylist())]
    return [slice(at, end) for at, end in zip(starts, starts[1:])]


def spell(array):
    """Returns the SQL type that an array should have, and its values as text."""
    t, types = array.type, pa.types

    def each(values, form):
        return ["NULL" if x is None else form(x) for x in values.to_pylist()]

    def counts(times, over=1):
        raw = array.view(pa.int32() if t.bit_width == 32 else pa.int64())
        return each(raw, lambda x: str(x * times // over))

    if t == pa.uuid():
        return "UUID", each(array, str)
    if isinstance(t, pa.BaseExtensionType):
        return spell(array.storage)
    if types.is_dictionary(t):
        return spell(array.dictionary_decode())
    if types.is_null(t):
        return "NULL", each(array, str)
    if types.is_boolean(t):
        return "BOOLEAN", each(array, lambda x: str(int(x)))
    if types.is_integer(t):
        return SIGNED[t.bit_width * (1 + types.is_unsigned_integer(t))], each(array, str)
    if types.is_floating(t):
        return "DOUBLE" if t.bit_width == 64 else "FLOAT", each(array, float_bits)
    if types.is_decimal(t):
        return f"DECIMAL({t.precision},{t.scale})", each(array, lambda x: str(int(x.scaleb(t.scale))))
    if types.is_date(t):
        return "DATE", counts(1, 1 if t.bit_width == 32 else 86_400_000)
    if types.is_timestamp(t) and t.unit == "ns":
        return "TIMESTAMPTZ_NS" if t.tz else "TIMESTAMP_NS", counts(1)
    if types.is_timestamp(t) and t.tz:
        return "TIMESTAMP WITH TIME ZONE", counts(NANOS[t.unit], 1000)
    if types.is_timestamp(t) or types.is_time(t):
        return "TIME" if types.is_time(t) else "TIMESTAMP", counts(NANOS[t.unit], 1000)
    if types.is_duration(t):
        return "INTERVAL", [x if x == "NULL" else "0 0 " + x for x in counts(NANOS[t.unit], 1000)]
    if types.is_interval(t):
        return "INTERVAL", each(array, lambda x: f"{x.months} {x.days} {x.nanoseconds // 1000}")
    if types.is_struct(t):
        kinds, columns = zip(*map(spell, array.flatten()))
        rows = [",".join(row).join("[]") if x.is_valid else "NULL" for x, row in zip(array, zip(*columns))]
        return "STRUCT(" + ", ".join(f"{f.name} {kind}" for f, kind in zip(t, kinds)) + ")", rows
    if types.is_nested(t):
        kind, items = spell(array.values)
        kind += "[]"
        if types.is_map(t):
            kind = f"MAP({spell(array.keys)[0]}, {spell(array.items)[0]})"
        return kind, [",".join(items[at]).join("[]") if x.is_valid else "NULL" for x, at in zip(array, ranges(array))]
    if t in (pa.string(), pa.large_string(), pa.string_view()):
        return "VARCHAR", each(array, lambda x: x.encode().hex())
    return "BLOB", each(array, bytes.hex)


def leaves(name, array):
    """Yields the columns, with a struct as its fields."""
    t = array.type
    if pa.types.is_struct(t):
        for field, child in zip(t, array.flatten()):
            yield from leaves(f"{name}.{field.name}", child)
    else:
        kind, values = spell(array)
        yield {"Name": name, "Type": kind, "Values": values}


def read(path):
    if path.endswith(".arrows"):
        return pa.ipc.open_stream(path).read_all()
    if path.endswith(".arrow"):
        return pa.ipc.open_file(path).read_all()
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us", page_checksum_verification=True).read()


def whole(column):
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)


def dump(paths):
    for path in paths:
        table = read(path)
        table.validate(full=True)
        columns = zip(table.column_names, table.columns)
        print(json.dumps([leaf for name, column in columns for leaf in leaves(name, whole(column))]))


def sample(rows=2500):
    """Returns columns of every type that both formats have, and those only Arrow has."""
    rng = random.Random(1)

    def column(kind, value, nulls=0.2):
        # A stretch of NULLs spans whole pages, and one of values has none.
        def is_null(i):
            return 300 <= i < 700 and nulls > 0 or i < 2000 and rng.random() < nulls

        return pa.array([None if is_null(i) else value() for i in range(rows)], kind)

    def integer(lo, hi):
        return lambda: rng.choice([lo, hi, rng.randint(lo, hi), rng.randint(lo, hi)])

    def number():
        return rng.choice([0.0, -0.0, float("nan"), float("-inf"), 2.0**-24, rng.randint(-1024, 1024) / 8])

    def text():
        return rng.choice(["", "é" * rng.randint(1, 90), f"warehouse-{rng.randint(0, 999)}"])

    def money(digits):
        return lambda: decimal.Decimal(integer(1 - 10**digits, 10**digits - 1)()).scaleb(-2)

    both = {
        "null": pa.nulls(rows),
        "bool": column(pa.bool_(), lambda: rng.random() < 0.5),
        "runs": pa.array([i // 100 for i in range(rows)], pa.int32()),
        "text": column(pa.string(), text),
        "full": column(pa.large_string(), text, nulls=0),
        "blob": column(pa.binary(), lambda: rng.randbytes(rng.randint(0, 9))),
        "fixed": column(pa.binary(5), lambda: rng.randbytes(5)),
        "uuid": column(pa.uuid(), lambda: uuid.UUID(int=rng.getrandbits(128)).bytes),
        "date": column(pa.date32(), integer(-700_000, 2_000_000)),
        "time_ms": column(pa.time32("ms"), integer(0, 86_399_999)),
        "time_us": column(pa.time64("us"), integer(0, 86_399_999_999)),
        "time_ns": column(pa.time64("ns"), integer(0, 86_399_999_999_999)),
        "f16": column(pa.float32(), number).cast(pa.float16()),
        "f32": column(pa.float32(), number),
        "f64": column(pa.float64(), number),
        "list": column(pa.list_(pa.int32()), lambda: [1, None]),
        "tags": column(pa.list_(pa.string()), lambda: [text() for _ in range(rng.choice([0, 1, 3, 3, 40]))]),
        "deep": column(
            pa.list_(pa.struct([("n", pa.large_list(pa.uint8())), ("m", pa.map_(pa.string(), pa.bool_()))])),
            lambda: [rng.choice([None, {}, {"n": [255, None]}, {"n": [], "m": [("k", None), (text() + "!", True)]}])] * 2,
        ),
        "s": column(
            pa.struct([("a", pa.int64()), ("t", pa.struct([("b", pa.string())]))]),
            lambda: {"a": rng.choice([None, 7]), "t": rng.choice([None, {"b": None}, {"b": text()}])},
        ),
    }
    for bits in (8, 16, 32, 64):
        both[f"i{bits}"] = column(f"int{bits}", integer(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1))
        both[f"u{bits}"] = column(f"uint{bits}", integer(0, 2**bits - 1))
    for digits in (4, 18, 38):
        both[f"d{digits}"] = column(pa.decimal128(digits, 2), money(digits))
    for unit in ("ms", "us", "ns"):
        both[f"ts_{unit}"] = column(pa.timestamp(unit, "UTC"), integer(-(10**12), 10**12))
    only = {
        "view": column(pa.string_view(), text),
        "blob_view": column(pa.binary_view(), lambda: rng.randbytes(rng.randint(0, 30))),
        "coded": column(pa.string(), text).dictionary_encode(null_encoding="encode"),
        "coded_int": column(pa.int64(), integer(5, 9)).dictionary_encode().cast(pa.dictionary(pa.uint8(), pa.int64())),
        "date64": column(pa.date64(), lambda: rng.randint(-9999, 9999) * 86_400_000),
        "time_s": column(pa.time32("s"), integer(0, 86_399)),
        "ts_s": column(pa.timestamp("s"), integer(-(10**10), 10**10)),
        "duration": column(pa.duration("ms"), integer(-(10**12), 10**12)),
        "interval": column(pa.month_day_nano_interval(), lambda: (rng.randint(-9, 9), 3, -5000)),
        "pairs": column(pa.list_(pa.float64(), 2), lambda: [number(), None]),
        "list_view": column(pa.list_view(pa.string()), lambda: [text()] * rng.randint(0, 2)),
        "long_view": column(pa.large_list_view(pa.int8()), lambda: [7] * rng.randint(0, 2)),
        "coded_list": column(pa.list_(pa.dictionary(pa.int8(), pa.string())), lambda: [rng.choice(["a", None]), "b"]),
        "d32": column(pa.decimal32(9, 2), money(9)),
        "d64": column(pa.decimal64(18, 2), money(18)),
        "d256": column(pa.decimal256(38, 2), money(38)),
        "d256_small": column(pa.decimal256(5, 2), money(5)),
    }
    return pa.table(both), pa.table(both | only)


def write_parquet(folder):
    table, _ = sample()

    def parquet(name, **options):
        options = {"row_group_size": 2200, "data_page_size": 400, "write_batch_size": 150} | options
        pq.write_table(table, f"{folder}/{name}.parquet", **options)

    for codec in ("none", "snappy", "gzip", "brotli", "zstd", "lz4"):
        parquet(codec, compression=codec, write_page_checksum=True)
    parquet("large_pages", data_page_size=1 << 20, write_batch_size=4096, store_decimal_as_integer=True)
    parquet("fallback", dictionary_pagesize_limit=300, data_page_version="2.0")
    parquet("int96", use_deprecated_int96_timestamps=True, store_schema=False)
    parquet("plain", use_dictionary=False)
    integers = [n for n in table.column_names if n[0] in "iu" and n != "uuid" or n.startswith(("ts_", "time_"))]
    strings, fixed = ["text", "full", "blob", "s.t.b"], ["fixed", "uuid", "d38", "f16"]
    for name, encodings in {
        "delta": dict.fromkeys(integers, "DELTA_BINARY_PACKED") | dict.fromkeys(strings + fixed, "DELTA_BYTE_ARRAY"),
        "split": dict.fromkeys(integers + fixed + ["f32", "f64"], "BYTE_STREAM_SPLIT")
        | dict.fromkeys(strings, "DELTA_LENGTH_BYTE_ARRAY"),
    }.items():
        parquet(name, use_dictionary=False, column_encoding=encodings | {"bool": "RLE"}, data_page_version="2.0")
        parquet(name + "_v1", use_dictionary=False, column_encoding=encodings, data_page_size=1 << 20)


def write_arrow(folder):
    _, wider = sample()
    for codec in (None, "lz4", "zstd"):
        options = pa.ipc.IpcWriteOptions(compression=codec)
        for extension, new in (("arrow", pa.ipc.new_file), ("arrows", pa.ipc.new_stream)):
            with new(f"{folder}/{codec}.{extension}", wider.schema, options=options) as out:
                out.write_table(wider, max_chunksize=701 if codec else None)
    legacy = pa.ipc.IpcWriteOptions(use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4)
    for extension, new in (("arrow", pa.ipc.new_file), ("arrows", pa.ipc.new_stream)):
        with new(f"{folder}/legacy.{extension}", wider.schema, options=legacy) as out:
            out.write_table(wider, max_chunksize=701)
    coded = pa.schema([("k", pa.dictionary(pa.int32(), pa.string()))])
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(f"{folder}/changing.arrows", coded, options=options) as out:
        for words in ("ab", "abc", "", "xy", "xyz", "a"):
            out.write_batch(pa.record_batch([pa.array(list(words), pa.string()).dictionary_encode()], coded))


if __name__ == "__main__":
    decimal.getcontext().prec = 80
    if sys.argv[1] == "dump":
        dump(sys.argv[2:])
    else:
        {"parquet": write_parquet, "arrow": write_arrow}[sys.argv[3]](sys.argv[2])
