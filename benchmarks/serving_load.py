"""A server in a process of its own, and a client light enough to keep it busy."""

import json
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil

_START_SECONDS = 300  # Kernels may have to be compiled.
_ANSWER_SECONDS = 60
_LENGTH = re.compile(rb"content-length: (\d+)\r\n", re.IGNORECASE)


class Server(NamedTuple):
    port: int
    process: psutil.Process
    log: Path


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float


@contextmanager
def running(*arguments: object, env: dict[str, str] | None = None) -> Iterator[Server]:
    """Run a Python module that prints its address on loopback, until the block ends."""
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        command = [sys.executable, "-m", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=file, stderr=file, env=env)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (found := re.search(r"http://127\.0\.0\.1:(\d+)\n", log.read_text("utf-8"))):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start: {log.read_text('utf-8')}")
                time.sleep(0.05)
            yield Server(int(found[1]), psutil.Process(process.pid), log)
        finally:
            process.terminate()
            process.wait(60)


def request(path: str, question: object) -> bytes:
    body = json.dumps(question).encode()
    head = f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
    return f"{head}content-length: {len(body)}\r\n\r\n".encode() + body


def answers(
    port: int, requests: Sequence[bytes], connections: int, count: int, seconds: float
) -> Iterator[Answer]:
    """Send `requests` round and round, until `count` or `seconds` is reached.

    Each connection asks again when it has its answer. A lost connection is an error.
    """
    upcoming, deadline = cycle(requests), time.perf_counter() + seconds
    waiting: dict[socket.socket, tuple[float, bytearray]] = {}

    def ask(link: socket.socket) -> None:
        nonlocal count
        if count > 0 and (now := time.perf_counter()) < deadline:
            count -= 1
            waiting[link] = now, bytearray()
            link.sendall(next(upcoming))

    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(connections):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(link, selectors.EVENT_READ, link)
            ask(link)
        while waiting:
            if not (ready := selector.select(_ANSWER_SECONDS)):
                raise TimeoutError("The server does not answer.")
            for key, _ in ready:
                if not (chunk := key.data.recv(1 << 16)):
                    raise ConnectionError("The server closed a connection.")
                started, received = waiting[key.data]
                received += chunk
                head, gap, body = received.partition(b"\r\n\r\n")
                if gap and len(body) >= int(_LENGTH.search(received)[1]):
                    answer = Answer(int(head[9:12]), bytes(body), time.perf_counter() - started)
                    del waiting[key.data]
                    ask(key.data)
                    yield answer
