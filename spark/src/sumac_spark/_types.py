"""Spark's types as Arrow's, and back. PySpark's own conversions are private, and change between its releases."""

import pyarrow as pa
from pyspark.sql import types as T

from ._engine import SumacError

_PLAIN: list[tuple[T.DataType, pa.DataType]] = [
    (T.NullType(), pa.null()),
    (T.BooleanType(), pa.bool_()),
    (T.ByteType(), pa.int8()),
    (T.ShortType(), pa.int16()),
    (T.IntegerType(), pa.int32()),
    (T.LongType(), pa.int64()),
    (T.FloatType(), pa.float32()),
    (T.DoubleType(), pa.float64()),
    (T.StringType(), pa.string()),
    (T.BinaryType(), pa.binary()),
    (T.DateType(), pa.date32()),
    (T.TimestampNTZType(), pa.timestamp("us")),
    (T.TimestampType(), pa.timestamp("us", "UTC")),
]


def arrow_schema(schema: T.StructType) -> pa.Schema:
    """Returns the schema of the batches that mapInArrow gives for a DataFrame."""
    return pa.schema([(field.name, _to_arrow(field.dataType, field.name)) for field in schema])


def _to_arrow(kind: T.DataType, column: str) -> pa.DataType:
    match kind:
        case T.DecimalType():
            return pa.decimal128(kind.precision, kind.scale)
        case T.CharType() | T.VarcharType():
            return pa.string()
        case T.DayTimeIntervalType():
            return pa.duration("us")
        case T.TimeType():
            return pa.time64("ns")
        case T.ArrayType():
            return pa.list_(_to_arrow(kind.elementType, column))
        case T.MapType():
            return pa.map_(_to_arrow(kind.keyType, column), _to_arrow(kind.valueType, column))
        case T.StructType():
            return pa.struct([(field.name, _to_arrow(field.dataType, column)) for field in kind])
        case T.VariantType():
            return pa.struct([("value", pa.binary()), ("metadata", pa.binary())])
        case T.GeometryType() | T.GeographyType():
            return pa.struct([("srid", pa.int32()), ("wkb", pa.binary())])
        case T.UserDefinedType():
            return _to_arrow(kind.sqlType(), column)
    for spark, arrow in _PLAIN:
        if isinstance(kind, type(spark)):
            return arrow
    raise SumacError(f"the column {column!r} holds {kind.simpleString()}, which Arrow cannot carry; drop or cast it")


def spark_schema(schema: pa.Schema) -> T.StructType:
    """Returns the schema of an answer. Refuses the types that Spark would reject only when the answer arrived."""
    return T.StructType([T.StructField(field.name, _to_spark(field.type, field.name)) for field in schema])


def _to_spark(kind: pa.DataType, column: str) -> T.DataType:
    if pa.types.is_decimal(kind):
        return T.DecimalType(kind.precision, kind.scale)
    if pa.types.is_map(kind):
        return T.MapType(_to_spark(kind.key_type, column), _to_spark(kind.item_type, column))
    if pa.types.is_list(kind):
        return T.ArrayType(_to_spark(kind.value_type, column))
    if pa.types.is_struct(kind):
        return T.StructType([T.StructField(field.name, _to_spark(field.type, column)) for field in kind])
    if pa.types.is_fixed_size_binary(kind):
        return T.BinaryType()
    for spark, arrow in _PLAIN:
        if kind == arrow:
            return spark
    raise SumacError(f"Spark cannot take the column {column!r}, which is {kind}; cast it, say to VARCHAR")
