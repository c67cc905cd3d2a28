"""Which of a model's settings were given, and where the others are searched."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from kinrec.errors import KinrecError
from kinrec.settings import Among, Around, Between, Search, Settings, as_text

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


def given_settings(model: Settings) -> list[str]:
    """Those that would be otherwise if they were left out."""

    def is_given(name: str, default: Any) -> bool:
        try:
            return replace(model, **{name: default}) != model
        except KinrecError:  # The default does not go with the other settings.
            return True

    return [each.name for each in fields(model) if is_given(each.name, each.default)]


def ranges_of(model: Settings, fixed: Collection[str] = ()) -> Search:
    owners = reversed(type(model).__mro__)
    ranges = {name: own for owner in owners for name, own in vars(owner).get("search", {}).items()}
    return {name: own for name, own in ranges.items() if name not in fixed}


class Space:
    """Ranges in Optuna's terms, given the values that the model used by default."""

    def __init__(self, ranges: Search, defaults: Mapping[str, Any]) -> None:
        from optuna import distributions

        self.distributions: dict[str, BaseDistribution] = {}
        self.start: dict[str, Any] = {}
        self._options: dict[str, dict[str, Any]] = {}
        for name, own in ranges.items():
            value = defaults[name]
            if isinstance(own, Among):
                options = self._options[name] = {as_text(each): each for each in (*own[0], value)}
                self.distributions[name] = distributions.CategoricalDistribution(list(options))
                self.start[name] = as_text(value)
                continue
            if isinstance(own, Around):
                if not value:  # The model does without it.
                    continue
                ends = value / own.factor, value * own.factor
                own = Between(*(max(round(end), 1) if type(value) is int else end for end in ends))
            whole = isinstance(own.low, int)
            kind: Any = distributions.IntDistribution if whole else distributions.FloatDistribution
            self.distributions[name] = kind(own.low, own.high, log=own.low > 0)
            if value is not None and own.low <= value <= own.high:
                self.start[name] = value

    def settings(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Fractions keep three digits, so that what is tried is what a person would type."""
        plain = {key: float(f"{v:.3g}") if isinstance(v, float) else v for key, v in params.items()}
        return plain | {name: options[params[name]] for name, options in self._options.items()}
