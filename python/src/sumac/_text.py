"""Columns of Python's strings as Arrow's, without a call for each string where that can be done."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import pyarrow as pa

from ._arrow import REFUSALS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Objects = NDArray[np.object_]

# Objects count as shared unless this share of a sample of them is distinct. It changes only the speed.
_SAMPLE_ROWS, _MOSTLY = 16384, 0.99
# So many strings stay in the cache between one pass over them and the next.
_RUN_ROWS = 4096
# A view has the length of its text, and then the text if it fits, or else its start and where it is.
_VIEW_BYTES, _LENGTH_BYTES = 16, 4
_MOST_BYTES = 2**31 - 1


def text_slicer(objects: "Objects") -> Callable[[int, int], pa.Array]:
    """Returns a function that gives so many rows from a given one."""
    coded = functools.cache(lambda: _coded(objects))
    return lambda i, n: _views(objects[i : i + n]) if (whole := coded()) is None else whole.slice(i, n)


def _coded(objects: "Objects") -> "pa.Array | None":
    """Converts each object once, if rows share them, as they do in what pandas reads from files."""
    import numpy as np

    # The bytes of an array of objects are their addresses.
    sample = np.frombuffer(objects[:: max(1, len(objects) // _SAMPLE_ROWS)].tobytes(), np.intp)
    if len(objects) <= _SAMPLE_ROWS or len(np.unique(sample)) > _MOSTLY * len(sample):
        return None
    objects = np.ascontiguousarray(objects)
    addresses = pa.foreign_buffer(objects.ctypes.data, objects.nbytes, objects)
    codes = pa.Array.from_buffers(pa.from_numpy_dtype(np.intp), len(objects), [None, addresses]).dictionary_encode()
    rows, indices = np.empty(len(codes.dictionary), np.intp), codes.indices.to_numpy()
    found = 0
    for start in range(0, len(objects), _SAMPLE_ROWS):
        some = indices[start : start + _SAMPLE_ROWS]
        if (last := some.max()) >= found:  # codes are given in order, so only then is one new
            rows[some], found = np.arange(start, start + len(some)), last + 1
    try:
        entries = pa.array(objects[rows], pa.large_string(), from_pandas=True)
    except REFUSALS:
        return None  # a statement that stops before the bad value is to succeed
    return pa.DictionaryArray.from_arrays(codes.indices, entries, safe=False)


def _views(objects: "Objects") -> pa.Array:
    """Has str.join do the work, which is quicker than Arrow, unless a value is missing or has a NUL.

    The bytes after a short text in its view are not zeros, as Arrow would have them. The engine reads none of them.
    """
    import numpy as np

    try:
        runs = ["\0".join(objects[i : i + _RUN_ROWS].tolist()).encode() for i in range(0, len(objects), _RUN_ROWS)]
    except (TypeError, UnicodeEncodeError):
        runs = []
    # Each text is between two NULs, with room for a view around it.
    data = b"\0".join([b"-" * (_LENGTH_BYTES - 1), *runs, b"-" * _VIEW_BYTES])
    marks = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    if len(marks) != len(objects) + 1 or len(data) > _MOST_BYTES:
        return pa.array(objects, pa.string_view(), from_pandas=True)
    windows = np.ndarray(len(data) - _VIEW_BYTES + 1, f"V{_VIEW_BYTES}", data, strides=1)
    views = windows[marks[:-1] - (_LENGTH_BYTES - 1)].view(np.int32).reshape(-1, 4)
    views[:, 0] = lengths = np.diff(marks) - 1
    buffers = [None, pa.py_buffer(views)]
    if len(long := np.flatnonzero(lengths > _VIEW_BYTES - _LENGTH_BYTES)):
        views[long, 2], views[long, 3] = 0, marks[long] + 1
        buffers.append(pa.py_buffer(data))
    return pa.Array.from_buffers(pa.string_view(), len(objects), buffers)
