"""Arrow's types, and Python's values as arrays of them."""

import datetime
import decimal
import numbers
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence

import pyarrow as pa

_DIGITS = 38

# What is raised for values that no array holds.
REFUSALS = (pa.ArrowException, TypeError, ValueError, OverflowError, RecursionError)


def leaf_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    """Yields the types that are not nested, at any depth of kind."""
    if kind.num_fields == 0:
        yield kind
    for i in range(kind.num_fields):
        yield from leaf_types(kind.field(i).type)


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Returns kind with each of its leaf types changed."""
    fields = [kind.field(i).with_type(retyped(kind.field(i).type, change)) for i in range(kind.num_fields)]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, keys_sorted=kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    return pa.list_(fields[0]) if pa.types.is_list(kind) else change(kind)


def array_of(values: Sequence[object]) -> pa.Array:
    """Returns an array of the one type that holds the values, or raises one of REFUSALS.

    Left to itself, pyarrow would cut a datetime to the date before it, and take a naive one for UTC.
    """
    if pandas := sys.modules.get("pandas"):
        missing, no_time = pandas.NA, pandas.NaT
        values = [None if value is missing or value is no_time else value for value in values]
    present = [value for value in values if value is not None]
    classes = set(map(type, present))
    sorts = {next((sort for sort in _SORTS if issubclass(cls, sort)), object) for cls in classes}
    if len(sorts) > 1 and sorts not in _MIXTURES:
        raise TypeError("the values are of different types: " + ", ".join(sorted(cls.__name__ for cls in classes)))
    if sorts & {datetime.datetime, datetime.time}:
        return _time_array(values, present)
    if datetime.timedelta in sorts and any(getattr(value, "nanoseconds", 0) for value in present):
        return pa.array(values, pa.duration("ns"))
    if Mapping in sorts:
        return _mapping_array([value if isinstance(value, Mapping) else None for value in values])
    if _LISTS in sorts:
        return _list_array([value if isinstance(value, _LISTS) else None for value in values])
    if uuid.UUID in sorts:
        storage = pa.array([value.bytes if isinstance(value, uuid.UUID) else None for value in values], pa.binary(16))
        return pa.ExtensionArray.from_storage(pa.uuid(), storage)
    if decimal.Decimal in sorts:
        return _decimal_array(values)
    try:
        return pa.array(values)
    except OverflowError:
        return _decimal_array(values)


_LISTS = (list, tuple)
# In the order of testing, since a bool is an int and a datetime is a date.
_SORTS: tuple[type | tuple[type, ...], ...] = (
    bool,
    numbers.Integral,
    numbers.Real,
    decimal.Decimal,
    str,
    datetime.datetime,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    uuid.UUID,
    Mapping,
    pa.MonthDayNano,
    _LISTS,
)
_MIXTURES = ({numbers.Integral, numbers.Real}, {numbers.Integral, decimal.Decimal}, {bool, object})


def _time_array(values: Sequence[object], present: Sequence[object]) -> pa.Array:
    aware = {getattr(value, "tzinfo", None) is not None for value in present}
    if True in aware and isinstance(present[0], datetime.time):
        raise TypeError("a time of day cannot have a zone")
    if len(aware) > 1:
        raise TypeError("some times have a zone, and some have none")
    array = pa.array(values)
    if any(getattr(value, "nanosecond", 0) for value in present):
        return pa.array(values, pa.timestamp("ns", array.type.tz))
    return array


def _decimal_array(values: Sequence[object]) -> pa.Array:
    decimals = [decimal.Decimal(int(value)) if isinstance(value, numbers.Integral) else value for value in values]
    if any(isinstance(value, decimal.Decimal) and not value.is_finite() for value in decimals):
        raise ValueError("a DECIMAL must be finite")
    array = pa.array(decimals)
    if not pa.types.is_decimal(array.type) or array.type.precision > _DIGITS:
        raise OverflowError(f"a number needs over {_DIGITS} digits")
    return array


def _offsets(values: Sequence["Sequence[object] | Mapping[object, object] | None"]) -> tuple[pa.Array, pa.Array]:
    """Returns where each value's members start, and which values are NULL."""
    offsets = [0]
    for value in values:
        offsets.append(offsets[-1] + len(value or ()))
    return pa.array(offsets, pa.int32()), pa.array([value is None for value in values], pa.bool_())


def _list_array(values: Sequence[Sequence[object] | None]) -> pa.Array:
    offsets, nulls = _offsets(values)
    return pa.ListArray.from_arrays(offsets, array_of([x for value in values for x in value or ()]), mask=nulls)


def _mapping_array(values: Sequence[Mapping[object, object] | None]) -> pa.Array:
    """Returns structs if all the keys are text, and otherwise maps."""
    offsets, nulls = _offsets(values)
    keys = [key for value in values for key in value or ()]
    if keys and all(isinstance(key, str) for key in keys):
        names = list(dict.fromkeys(keys))
        fields = [array_of([value.get(name) if value else None for value in values]) for name in names]
        return pa.StructArray.from_arrays(fields, names, mask=nulls)
    if None in keys:
        raise ValueError("the key of a map cannot be None")
    items = array_of([item for value in values if value for item in value.values()])
    return pa.MapArray.from_arrays(offsets, array_of(keys) if keys else pa.array([], pa.string()), items, mask=nulls)
