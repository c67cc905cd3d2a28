"""What a search found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from kinrec.comparison.results import with_nulls
from kinrec.models import Method
from kinrec.settings import as_text
from kinrec.tables.table import Table
from kinrec.tuning.space import given_settings


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The settings to use, and the evidence for them.

    Attributes:
        model: The best settings if their gain held, or else the defaults. `kinrec.fit` takes it.
        best: The best settings of the search, whether or not their gain held.
        fixed: The settings that the caller gave.
        trials: A row for each, the defaults first, with its figure on the search's users.
        check: On the users that the search did not see: the figures of `defaults` and `best`,
            the `gain`, and the `low` and `high` ends of its 90% interval. None without a rival.
        verdict: The outcome in words.
        split: How the holdout was cut, and its numbers of `search_users` and `check_users`.
    """

    model: Method
    best: Method
    fixed: tuple[str, ...]
    trials: Table
    check: dict[str, float] | None
    verdict: str
    split: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        """Those of `model` that were fixed or differ from the defaults."""
        names = dict.fromkeys([*self.fixed, *given_settings(self.model)])
        return {name: value for name in names if (value := getattr(self.model, name)) is not None}

    @property
    def flags(self) -> str:
        """What gives `model` to `kinrec fit` and `kinrec evaluate`."""
        task = ["--task rating"] * (self.model.task == "rating")
        sets = (f"--set {name}={as_text(value)}" for name, value in self.settings.items())
        return " ".join([*task, f"--model {self.model.name}", *sets])

    def to_dict(self) -> dict[str, Any]:
        names = "settings", "flags", "verdict", "check", "split"
        own = {"model": self.model.name} | {name: getattr(self, name) for name in names}
        return with_nulls(own | {"trials": list(self.trials)})

    def __repr__(self) -> str:
        return f"{self.trials!r}\n{self.verdict}\n{self.flags}"
