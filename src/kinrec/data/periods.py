"""Lengths of time as people write them."""

from __future__ import annotations

import re
from datetime import timedelta

from kinrec.errors import KinrecError

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "min": 60, "s": 1}
_WRITTEN = (
    r"(\d{1,15}(?:\.\d{1,9})?) *"
    r"(?:(w)(?:eeks?)?|(d)(?:ays?)?|(h)(?:ours?)?|(min)(?:utes?)?|(s)(?:econds?)?)"
)


def seconds_of(period: str | timedelta, name: str) -> float:
    seconds = period.total_seconds() if isinstance(period, timedelta) else 0.0
    if isinstance(period, str) and (match := re.fullmatch(_WRITTEN, period.strip().lower())):
        seconds = float(match[1]) * _UNITS[match[match.lastindex or 0]]
    if seconds <= 0:
        raise KinrecError(f"{name} is {period!r}; give a length of time, such as 30d, 2w or 12h.")
    return seconds


def format_period(seconds: float) -> str:
    unit = next((unit for unit in ("d", "h", "min") if seconds >= 2 * _UNITS[unit]), "s")
    return f"{round(seconds / _UNITS[unit], 1):g}{unit}"
