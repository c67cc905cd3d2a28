"""Settings that know their range, so that an impossible one is refused before any work."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from kinrec.errors import KinrecError


def setting(default: float | None, lowest: float, highest: float) -> Any:
    """A number from `lowest` to `highest`, whole if they are. None leaves it to the model."""
    return field(default=default, metadata={"range": (lowest, highest)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: ClassVar[str]

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is None and each.default is None:
                continue
            lowest, highest = each.metadata["range"]
            whole = isinstance(lowest, int)
            if not isinstance(value, Integral if whole else Real) or not lowest <= value <= highest:
                raise KinrecError(
                    f"{self.name}'s {each.name} is {value!r}; give a {'whole ' * whole}number"
                    f" from {lowest:g} to {highest:g}."
                )
            object.__setattr__(self, each.name, type(lowest)(value))

    @classmethod
    def from_text(cls, settings: Mapping[str, str]) -> Self:
        ranges = {each.name: each.metadata["range"] for each in fields(cls)}
        values: dict[str, Any] = {}
        for key, text in settings.items():
            if key not in ranges:
                raise KinrecError(
                    f"{cls.name} has no setting {key!r}. Its settings are: {', '.join(ranges)}."
                )
            try:
                values[key] = type(ranges[key][0])(text)
            except ValueError:
                values[key] = text  # Refused below, with the range.
        return cls(**values)
