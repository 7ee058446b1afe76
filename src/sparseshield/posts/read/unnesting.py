"""JSON arrays and indented objects as JSON lines, piece by piece, so that a huge array needs little memory."""

import numpy as np
from numpy.typing import NDArray

from sparseshield.jit import kernel

_QUOTE, _BACKSLASH, _NEWLINE, _SPACE, _COMMA, _OPEN, _CLOSE, _OPEN_ARRAY, _CLOSE_ARRAY = b'"\\\n ,{}[]'


class Unnester:
    r"""Call it with each piece, then with nothing.

    >>> Unnester()(b'[{"a": [1,\n2]},\n {"b": "}"}]')
    b'{"a": [1, 2]}\n{"b": "}"}\n'
    """

    def __init__(self) -> None:
        self._state = np.zeros(4, np.int64)

    def __call__(self, piece: bytes) -> bytes:
        if not piece:
            cut_between_items = self._state[1] > 0 and self._state[0] == 0
            self._state[:] = 0
            return b"[" if cut_between_items else b""  # which is then reported as damaged
        out = np.empty(2 * len(piece), np.uint8)
        return out[: _unnest(np.frombuffer(piece, np.uint8), self._state, out)].tobytes() or b" "


@kernel
def _unnest(piece: NDArray[np.uint8], state: NDArray[np.int64], out: NDArray[np.uint8]) -> int:
    depth, open_arrays, in_string, escaped = state[0], state[1], state[2] > 0, state[3] > 0
    size = 0
    for byte in piece:
        if depth == 0 and byte != _OPEN:
            open_arrays += int(byte == _OPEN_ARRAY) - int(byte == _CLOSE_ARRAY)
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
            depth -= int(byte == _CLOSE)
            if depth == 0:
                out[size] = _NEWLINE
                size += 1
    state[0], state[1], state[2], state[3] = depth, open_arrays, in_string, escaped
    return size
