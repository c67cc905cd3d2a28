"""A Ray cluster of two nodes, in a network namespace with nothing but loopback.

Ray looks up its own address and cloud metadata, so it is never started outside one. The processes
have a namespace of their own too, and so all end with the first.
"""

import os
import secrets
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ADDRESS = "127.0.0.1:6379"
NO_NAMESPACE = "no network namespace can be made here; it takes Linux, unshare and the right to"

_MARK = "KINREC_ISOLATED"
_UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
_SET_FLAGS, _UP = 0x8914, 1
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "GLOO_SOCKET_IFNAME": "lo",
}


def run_isolated(*arguments: str) -> int | None:
    """Run Python with these arguments in new namespaces. None means that none can be made."""
    if sys.platform != "linux":
        return None
    for prefix in _UNSHARE, [*_UNSHARE, "--map-root-user"]:
        try:
            subprocess.run([*prefix, "true"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        # The processes have ended by the time that their files are removed.
        with tempfile.TemporaryDirectory() as folder:
            (token := Path(folder, "token")).write_text(secrets.token_hex(32))
            own = {_MARK: _namespace(), "RAY_TMPDIR": folder, "RAY_AUTH_TOKEN_PATH": str(token)}
            env = os.environ | _SETTINGS | own
            return subprocess.call([*prefix, sys.executable, *arguments], env=env)
    return None


def is_isolated() -> bool:
    return _MARK in os.environ and os.environ[_MARK] != _namespace()


def _namespace() -> str:
    return str(Path("/proc/self/ns/net").readlink())


@contextmanager
def two_nodes() -> Iterator[str]:
    """Start two nodes of one core each, and yield the head's address."""
    if not is_isolated():
        raise RuntimeError("Start Ray only under run_isolated.")
    import fcntl

    socket.sethostname("localhost")  # Without a route, Ray takes the address of this name.
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--disable-usage-stats"]
    start += ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=1000000000"]
    head = ["--head", "--include-dashboard=false", "--port=" + ADDRESS.rpartition(":")[2]]
    for role in head, [f"--address={ADDRESS}"]:
        subprocess.run([*start, *role], check=True, stdout=subprocess.DEVNULL, timeout=120)
    try:
        yield ADDRESS
    finally:
        import ray

        ray.shutdown()
