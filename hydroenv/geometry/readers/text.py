"""Reading the long lists of numbers in a text file."""

import re

import numpy as np
from numpy.typing import DTypeLike

from hydroenv.runtime.errors import InputError

_WORD = re.compile(rb"\S+")


def read_numbers(text: bytes, dtype: DTypeLike = float) -> np.ndarray:
    """Return the numbers in a text, which are separated by white space.

    Raises:
        InputError: If a word is not a number of that type.
    """
    words = (match[0] for match in _WORD.finditer(text))
    try:
        return np.fromiter(map(int if np.dtype(dtype).kind == "i" else float, words), dtype)
    except ValueError as error:
        raise _not_a_number(error) from None


def read_hexadecimals(text: bytes) -> np.ndarray:
    """Return the hexadecimal integers in a text, which are separated by white space."""
    try:
        return np.fromiter((int(match[0], 16) for match in _WORD.finditer(text)), int)
    except ValueError as error:
        raise _not_a_number(error) from None


def line_at(text: bytes, position: int) -> int:
    """Return the number of the line that holds a position, counting from 1."""
    return text.count(b"\n", 0, position) + 1


def _not_a_number(error: ValueError) -> InputError:
    """Return an error that shows the word with which Python's own message ends."""
    word = str(error).partition(": b")[2]
    return InputError(f"it has {word:.40} where a number should be")
