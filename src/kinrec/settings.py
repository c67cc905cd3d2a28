"""Settings that know what they take, so that an impossible one is refused before any work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

from kinrec.errors import KinrecError


class _Kind(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any]
    parse: Callable[[str], Any]


def setting(default: float | None, lowest: float, highest: float) -> Any:
    """A number from `lowest` to `highest`, whole if they are. None leaves it to the model."""
    whole = isinstance(lowest, int)

    def accepts(value: Any) -> bool:
        is_number = isinstance(value, Integral if whole else Real)
        return is_number and lowest <= value <= highest

    wanted = f"a {'whole ' * whole}number from {lowest:,} to {highest:,}"
    return _field(default, _Kind(wanted, accepts, type(lowest), type(lowest)))


def choice(default: str | None, *options: str) -> Any:
    return _field(default, _Kind(" or ".join(options), options.__contains__, str, str.lower))


def switch(default: bool | None) -> Any:
    def parse(text: str) -> Any:
        return {"true": True, "false": False}.get(text.lower(), text)

    return _field(default, _Kind("true or false", (True, False).__contains__, bool, parse))


def sizes(default: tuple[int, ...] | None, longest: int, highest: int) -> Any:
    """Whole numbers, written as 10,25 on the command line."""

    def accepts(value: Any) -> bool:
        listed = isinstance(value, tuple | list) and 1 <= len(value) <= longest
        return listed and all(isinstance(size, int) and 0 <= size <= highest for size in value)

    wanted = f"1 to {longest} whole numbers from 0 to {highest:,}, with commas between"
    return _field(default, _Kind(wanted, accepts, tuple, lambda t: tuple(map(int, t.split(",")))))


def _field(default: object, kind: _Kind) -> Any:
    return field(default=default, metadata={"kind": kind})


def as_text(value: Any, rounded: bool = False) -> str:
    """A setting's value as `--set` takes it. A model's summary holds sizes as a list."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return f"{value:.4g}" if rounded and isinstance(value, float) else str(value).lower()


class Between(NamedTuple):
    """A range for tuning, of whole numbers if its ends are. It is logarithmic unless from 0."""

    low: float
    high: float


class Around(NamedTuple):
    """A range for tuning, within a factor of the default, which may follow the log."""

    factor: float


class Among(NamedTuple):
    """The values that tuning chooses from."""

    options: tuple[Any, ...]


Search = Mapping[str, Between | Around | Among]


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: ClassVar[str]
    # What tuning varies. A class's own ranges add to those of its bases.
    search: ClassVar[Search] = {}

    def __post_init__(self) -> None:
        self._validate()
        for key, value in self.defaults().items():
            if getattr(self, key) is None:
                object.__setattr__(self, key, value)

    def defaults(self) -> Mapping[str, Any]:
        """Values for settings that were left at None, where they differ between models."""
        return {}

    @classmethod
    def from_text(cls, settings: Mapping[str, str]) -> Self:
        kinds = {each.name: each.metadata["kind"] for each in fields(cls)}
        values: dict[str, Any] = dict(settings)
        for key, text in settings.items():
            if key not in kinds:
                raise KinrecError(
                    f"{cls.name} has no setting {key!r}. Its settings are: {', '.join(kinds)}."
                )
            with suppress(ValueError):  # Text that is left is refused with what is wanted.
                values[key] = kinds[key].parse(text)
        return cls(**values)

    def _validate(self) -> None:
        for each in fields(self):
            value, kind = getattr(self, each.name), each.metadata["kind"]
            if value is None and each.default is None:
                continue
            if not kind.accepts(value):
                raise KinrecError(f"{self.name}'s {each.name} is {value!r}; give {kind.wanted}.")
            object.__setattr__(self, each.name, kind.convert(value))
