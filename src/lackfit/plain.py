"""Results as the values that strict JSON can hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lackfit.frames import level_label


def plain_values(value: Any) -> Any:
    """A number that is not finite becomes None, and a label that JSON has no type for, such as a date, becomes text."""
    if isinstance(value, Mapping):
        return {str(key): plain_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_values(item) for item in value]
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else level_label(value)
