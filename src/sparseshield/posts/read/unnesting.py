"""JSON arrays and indented objects as JSON lines, piece by piece, so that a huge array needs little memory."""

import numpy as np
from numpy.typing import NDArray

from sparseshield.jit import kernel

_QUOTE, _BACKSLASH, _NEWLINE, _SPACE, _COMMA, _OPEN, _CLOSE, _OPEN_ARRAY, _CLOSE_ARRAY = b'"\\\n ,{}[]'


# The state between blocks.
_DEPTH = 0  # of objects
_OPEN_ARRAYS = 1  # around the objects
_IN_STRING = 2
_ESCAPED = 3


class Unnester:
    r"""Puts each outermost object on a line of its own. Call it with each block of a file, and then with `b""`.

    >>> Unnester()(b'[{"a": [1,\n2]},\n {"b": "}"}]')
    b'{"a": [1, 2]}\n{"b": "}"}\n'
    """

    def __init__(self) -> None:
        self._state = np.zeros(4, np.int64)

    def __call__(self, block: bytes) -> bytes:
        if not block:
            cut_between_items = self._state[_OPEN_ARRAYS] > 0 and self._state[_DEPTH] == 0
            self._state[:] = 0
            return b"[" if cut_between_items else b""  # which is then reported as damaged
        out = np.empty(2 * len(block), np.uint8)  # a byte gives itself and a line end at most
        size = _unnest(np.frombuffer(block, np.uint8), self._state, out)
        return out[:size].tobytes() or b" "  # nothing would mean the end of the file


@kernel
def _unnest(block: NDArray[np.uint8], state: NDArray[np.int64], out: NDArray[np.uint8]) -> int:
    depth = state[_DEPTH]
    open_arrays = state[_OPEN_ARRAYS]
    in_string = state[_IN_STRING] > 0
    escaped = state[_ESCAPED] > 0
    size = 0
    for byte in block:
        if depth == 0 and byte != _OPEN:
            if byte == _OPEN_ARRAY:
                open_arrays += 1
            elif byte == _CLOSE_ARRAY:
                open_arrays -= 1
            if byte <= _SPACE or byte in (_COMMA, _OPEN_ARRAY, _CLOSE_ARRAY):
                continue
        elif depth == 0 and size and out[size - 1] != _NEWLINE:  # something other than an object came before
            out[size] = _NEWLINE
            size += 1
        out[size] = _SPACE if byte == _NEWLINE else byte
        size += 1
        if in_string:  # no string holds a line end, so one lost quote does not spoil the rest
            in_string = byte != _NEWLINE and (escaped or byte != _QUOTE)
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _OPEN:
            depth += 1
        elif depth > 0:
            in_string = byte == _QUOTE
            if byte == _CLOSE:
                depth -= 1
            if depth == 0:
                out[size] = _NEWLINE
                size += 1
    state[_DEPTH] = depth
    state[_OPEN_ARRAYS] = open_arrays
    state[_IN_STRING] = in_string
    state[_ESCAPED] = escaped
    return size
