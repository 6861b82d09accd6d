"""A batch's `info`, and one environment's."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def entry(info: Mapping[str, Any], index: int | tuple[()]) -> dict[str, Any]:
    """One environment's part of a batch's `info`, with Python numbers for its scalars."""

    def part(values: Any) -> Any:
        if isinstance(values, Mapping):
            return entry(values, index)
        value = values[index]
        return value.copy() if value.ndim else value.item()

    return {key: part(values) for key, values in info.items() if not key.startswith("_")}


def with_masks(info: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """With Gymnasium's `_key` beside each key, which tells the environments that have a value."""
    masked = {}
    for key, value in info.items():
        masked[key] = with_masks(value, mask) if isinstance(value, dict) else value
        masked[f"_{key}"] = mask.copy()
    return masked
