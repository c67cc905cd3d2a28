"""Running the service under Uvicorn, in one process or several."""

from __future__ import annotations

import gc
import logging
import os
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from kinrec.errors import KinrecError
from kinrec.runtime.threads import SerialBlas
from kinrec.server.access import KEY_VARIABLE, check_host
from kinrec.server.app import create_app
from kinrec.server.folder import private_folder
from kinrec.server.front import Front
from kinrec.server.watching import Follower, Publisher, log
from kinrec.tables.table import printable

# The access log is off: it would cost more than a list. Metrics count the requests.
UVICORN_SETTINGS: dict[str, Any] = {
    "access_log": False,
    "log_level": "warning",
    "lifespan": "off",
    "ws": "none",
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 75,  # Longer than a proxy's, which would reuse a closing connection.
    "timeout_graceful_shutdown": 30,
    "timeout_worker_healthcheck": 60,
}
# Prometheus reads this on import. Workers find the model's copy there too.
_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
# The event loop waits this long for the GIL, each time, while a slow request runs Python.
_SWITCH_SECONDS = 0.0002

_worker_life = ExitStack()


def serve(path: Path, host: str, port: int, workers: int, key: str | None) -> None:
    """Answer requests until a signal ends the process."""
    check_host(host, key)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        folder = stack.enter_context(private_folder())
        _prepare_process(stack)
        publisher = Publisher(path.expanduser(), folder)
        stack.enter_context(publisher.watching())
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        log.info("Serving model %s at %s", publisher.served.version, url)
        if workers == 1:
            config = uvicorn.Config(create_app(publisher, key), **UVICORN_SETTINGS)
            uvicorn.Server(config).run([listener])
            return
        os.environ[_FOLDER_VARIABLE] = str(folder)
        if key is not None:
            os.environ[KEY_VARIABLE] = key
        factory = f"{__name__}:{worker_app.__name__}"
        config = uvicorn.Config(factory, factory=True, workers=workers, **UVICORN_SETTINGS)
        Multiprocess(config, [listener]).run()


def worker_app() -> Front:
    _prepare_process(_worker_life)
    folder = Path(os.environ[_FOLDER_VARIABLE])
    follower = Follower(folder)
    _worker_life.enter_context(follower.watching())
    return create_app(follower, os.environ.get(KEY_VARIABLE), folder)


def _listen(host: str, port: int) -> socket.socket:
    """Connections wait from here on, until the model is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    address = "127.0.0.1" if host.lower() == "localhost" else host
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise KinrecError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _prepare_process(life: ExitStack) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    life.callback(log.removeHandler, handler)
    life.callback(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(_SWITCH_SECONDS)
    life.enter_context(SerialBlas())  # Held throughout, so that no request has to set it.
    gc.freeze()  # A collection stops every request, so it should skip the imported modules.
    life.callback(gc.unfreeze)
