"""Between Arrow, numpy and Python values.

Arrow's own converters (`array`, `scalar`, `to_numpy`) import pandas wherever it is installed, which costs a node
40 MiB. These few go through the buffers instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def from_numpy(values: NDArray[Any]) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def from_texts(texts: Sequence[str]) -> pa.Array:
    """An empty text becomes null."""
    encoded = [text.encode(errors="replace") for text in texts]
    sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
    offsets = np.zeros(len(encoded) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    buffers = np.packbits(sizes > 0, bitorder="little"), offsets, b"".join(encoded)
    return pa.Array.from_buffers(pa.string(), len(encoded), [pa.py_buffer(buffer) for buffer in buffers])


def to_numpy(array: pa.Array, dtype: type[np.generic], null: float) -> NDArray[Any]:
    """Read-only where it can share the array's memory."""
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    if array.null_count == len(array):
        return np.full(len(array), null, dtype)
    (validity, data), span = array.buffers(), slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, span.stop)[span]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[span], values, dtype(null))


def distinct(cells: pa.Array) -> tuple[list[str], NDArray[np.int32]]:
    """The different cells as text, and each row's place among them. The last text is the blank cell."""
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.cast(pa.string()).to_pylist()
    return [*texts, ""], to_numpy(encoded.indices, np.int32, len(texts))
