"""Refusing work that cannot fit, before it starts."""

from __future__ import annotations

from pathlib import Path

from kinrec.errors import KinrecError

# psutil reports the host's memory, also inside a container.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    import psutil

    limits = (Path(name).read_text().strip() for name in _CONTAINER_LIMITS if Path(name).exists())
    return min([psutil.virtual_memory().available, *(int(n) for n in limits if n.isdigit())])


def require_memory(num_bytes: float, work: str, remedy: str) -> None:
    available = available_bytes()
    if num_bytes > available:
        raise KinrecError(
            f"{work} needs about {num_bytes / 1e9:,.1f} GB of memory, and"
            f" {available / 1e9:,.1f} GB is available. {remedy}"
        )
