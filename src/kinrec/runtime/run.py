"""How a fit is carried out, apart from what it fits."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import ModuleType

from kinrec.errors import KinrecError


@dataclass(frozen=True)
class Run:
    """Only the neural models use a device other than the CPU, or a checkpoint folder."""

    seed: int = 0
    device: str = "cpu"
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise KinrecError(f"seed is {self.seed!r}; give a whole number of 0 or more.")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", str(self.device)):
            raise KinrecError(f"device is {self.device!r}; give cpu, cuda or one such as cuda:1.")


def optional_package(name: str, purpose: str, install: str | None = None) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise KinrecError(
            f"{purpose} needs {name}. Install it: pip install {install or name}"
        ) from error
