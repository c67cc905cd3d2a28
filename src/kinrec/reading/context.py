"""Context that a log's times give without a column of its own."""

from __future__ import annotations

import numpy as np

from kinrec.data.attributes import Attribute
from kinrec.errors import KinrecError
from kinrec.reading.columns import plain_name
from kinrec.reading.kinds import category

# The length of a step in seconds, and the steps' names from the first of January 1970 on.
CLOCK_COLUMNS = {
    "hour": (3600, [f"{hour:02}" for hour in range(24)]),
    "weekday": (
        86400,
        ["Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"],
    ),
}


def clock_column(name: str, times: np.ndarray | None) -> Attribute:
    name = plain_name(name)
    if times is None:
        raise KinrecError(
            f"--context-column {name} needs times. Give --time-column, or leave it out."
        )
    step, values = CLOCK_COLUMNS[name]
    codes = np.nan_to_num(times // step % len(values), nan=-1)
    return category(name, values, codes.astype(np.int32))
