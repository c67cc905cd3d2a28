"""Running portable work on a Ray cluster. Ray places the tasks, and repeats those that it loses."""

from __future__ import annotations

import logging
import math
import pickle
import re
import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary

from kinrec.errors import KinrecError
from kinrec.runtime.run import optional_package
from kinrec.runtime.stored import Stored
from kinrec.runtime.threads import CLUSTER, Portable, map_blocks, use_threads

RETRIES = 3
_CONNECT_SECONDS = 5.0
# A gRPC server opens with an HTTP/2 frame of this type, in its fourth byte.
_SETTINGS_FRAME = b"\x04"
# A task costs a millisecond or two, so it takes several blocks, but leaves enough to share out.
_TASKS_PER_CORE = 4
_MAX_BLOCKS_OF_TASK = 32

# A model never changes, so its copy in the object store serves every job until it is dropped.
_models_in_store: WeakKeyDictionary[Stored, tuple[tuple[str, str], Any]] = WeakKeyDictionary()


@contextmanager
def use_cluster(address: str | None) -> Iterator[None]:
    """Send the portable work that is made inside to this cluster; None keeps the one in force."""
    token = CLUSTER.set(CLUSTER.get() if address is None else connect(address))
    try:
        yield
    finally:
        CLUSTER.reset(token)


@dataclass(frozen=True)
class Cluster:
    """The Ray cluster that this process has joined. It stays joined until the process ends."""

    address: str

    def cores(self) -> list[int]:
        """Those of each living node that has any."""
        return self._each_nodes("CPU", "Start a node with ray start --num-cpus N.")

    def num_gpus(self) -> int:
        return sum(self._each_nodes("GPU", "Use --device cpu, or add a node that has one."))

    def map(self, work: Portable, blocks: Sequence[Any]) -> Iterator[Any]:
        """Yield `work(block)` in order. What the blocks share goes into the object store once."""
        import ray

        cores = self.cores()
        threads = max(min(*cores, sum(cores) // max(len(blocks), 1)), 1)
        needs = {"num_cpus": threads, "num_gpus": 0}
        if work.needs_gpu and self.num_gpus():
            needs = {"num_cpus": 0, "num_gpus": 1}
        task, running = _remote_task().options(**needs), deque[Any]()
        with self.plain_errors():
            # In a list they stay references, which a worker opens once for all of its tasks.
            shared = _put(work.call)
            try:
                for group in _shrinking_groups(blocks, sum(cores)):
                    running.append(task.remote(own_version(), shared, group, threads))
                    if len(running) > 3 * sum(cores):
                        yield from ray.get(running.popleft())
                while running:
                    yield from ray.get(running.popleft())
            finally:
                for result in running if ray.is_initialized() else ():
                    ray.cancel(result)

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Turn Ray's errors, with their remote tracebacks, into one message."""
        from ray.exceptions import RayError

        try:
            yield
        except RayError as error:
            raise self.failure(getattr(error, "cause", None) or error) from error

    def failure(self, cause: BaseException) -> KinrecError:
        if isinstance(cause, KinrecError):
            return KinrecError(str(cause))
        return KinrecError(
            f"The Ray cluster at {self.address} could not finish: {_summary(cause)}. Check that"
            f" every node is up, and has kinrec {own_version()} and free memory and disk."
        )

    def _each_nodes(self, resource: str, remedy: str) -> list[int]:
        import ray

        counts = [int(node["Resources"].get(resource, 0)) for node in ray.nodes() if node["Alive"]]
        if not any(counts):
            raise KinrecError(f"The Ray cluster at {self.address} has no {resource}. {remedy}")
        return [count for count in counts if count]


def connect(address: str) -> Cluster:
    parts = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", str(address))
    if parts is None or int(parts[2]) > 65_535:
        raise KinrecError(f"ray is {address!r}; give the head node's HOST:PORT, such as head:6379.")
    ray = optional_package("ray", "A cluster", install='"ray[train]"')
    _require_answer(address, parts[1], int(parts[2]))
    if not ray.is_initialized():
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise KinrecError(
                f"Cannot join the Ray cluster at {address}: {_summary(error)}. Run kinrec on one"
                " of its nodes, with the same Python and Ray."
            ) from error
    elif not _is_same_head(joined := ray.get_runtime_context().gcs_address, *parts.groups()):
        raise KinrecError(
            f"This process has joined the Ray cluster at {joined}. Give that address, or call"
            " ray.shutdown() first."
        )
    return Cluster(address)


@cache
def own_version() -> str:
    return version("kinrec")


def require_version(expected: str) -> None:
    if own_version() != expected:
        raise KinrecError(
            f"The node {socket.gethostname()} has kinrec {own_version()}. Install {expected} there."
        )


def _require_answer(address: str, host: str, port: int) -> None:
    """Ray itself would go on trying for minutes."""
    try:
        with socket.create_connection((host, port), _CONNECT_SECONDS) as connection:
            if connection.recv(4, socket.MSG_WAITALL)[3:] != _SETTINGS_FRAME:
                raise OSError("something else listens there")
    except (OSError, UnicodeError) as error:
        raise KinrecError(
            f"No Ray cluster answers at {address}: {getattr(error, 'strerror', None) or error}."
            " Start one with ray start --head, and give the address that it prints."
        ) from error


def _is_same_head(joined: str, host: str, port: str) -> bool:
    joined_host, _, joined_port = joined.rpartition(":")
    names = {str(found[4][0]) for found in socket.getaddrinfo(host, port)}
    # Ray replaces a loopback address by the machine's own.
    return joined_port == port and bool(names & {joined_host.strip("[]"), "127.0.0.1", "::1"})


def _summary(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].rstrip(".: ")


def _shrinking_groups(blocks: Sequence[Any], cores: int) -> Iterator[Sequence[Any]]:
    """The last are single blocks, so that all workers end together."""
    start = 0
    while left := len(blocks) - start:
        size = min(math.ceil(left / (_TASKS_PER_CORE * cores)), _MAX_BLOCKS_OF_TASK)
        yield blocks[start : (start := start + size)]


def _put(call: partial[Any]) -> list[Any]:
    """References to what `_opened` makes `call` from."""
    import ray

    model = getattr(call.func, "__self__", None)
    if not isinstance(model, Stored):
        return [ray.put(call)]
    context = ray.get_runtime_context()
    session = context.get_node_id(), context.get_job_id()
    if model not in _models_in_store or _models_in_store[model][0] != session:
        _models_in_store[model] = session, ray.put(model)
    # As bytes, or a request's arrays would turn read-only, and Numba would compile anew for them.
    request = pickle.dumps((call.func.__name__, call.args), protocol=5)
    return [_models_in_store[model][1], ray.put(request)]


@cache
def _remote_task() -> Any:
    import ray

    return ray.remote(max_retries=RETRIES)(_run_task)


def _run_task(expected: str, shared: list[Any], blocks: Sequence[Any], threads: int) -> list[Any]:
    require_version(expected)
    with use_threads(threads):
        return list(map_blocks(_opened(*shared), blocks, threads=1))


@lru_cache(maxsize=1)
def _opened(shared: Any, request: Any = None) -> Callable[[Any], Any]:
    import ray

    if request is None:
        return _viewed(shared)
    method, arguments = pickle.loads(ray.get(request))
    return partial(getattr(_viewed(shared), method), *arguments)


@lru_cache(maxsize=1)
def _viewed(reference: Any) -> Any:
    """Its arrays are read-only views of the node's object store."""
    import ray

    return ray.get(reference)
