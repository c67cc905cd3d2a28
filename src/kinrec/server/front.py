"""What every request passes through: the gate, the limits and the count.

Questions are answered here too. FastAPI describes their routes, but its dispatch would take
about as long as a list does.
"""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

import orjson
from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinrec.errors import KinrecError
from kinrec.runtime.threads import use_threads
from kinrec.server.access import Gate, RefusalError
from kinrec.server.answers import ROUTES, Answering
from kinrec.server.metrics import Metrics
from kinrec.server.questions import MAX_BODY_BYTES, Pace, Question
from kinrec.server.served import Served
from kinrec.server.watching import Watcher, log

MAX_WAITING = {Pace.QUICK: 1024, Pace.SLOW: 64}
_THREADS = {Pace.QUICK: 4, Pace.SLOW: 1}
_FAULTS_NAMED = 3
_NO_SNIFFING = b"x-content-type-options", b"nosniff"
_MORE_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 429: [(b"retry-after", b"1")]}


class Lane:
    """Threads for requests of one pace, so that those of another never wait behind them."""

    def __init__(self, pace: Pace) -> None:
        self._pool = ThreadPoolExecutor(_THREADS[pace], f"kinrec-{pace.name.lower()}")
        self._pace, self._room = pace, MAX_WAITING[pace]

    async def run(self, work: Callable[..., bytes], *arguments: Any) -> bytes:
        if not self._room:
            raise RefusalError(
                429,
                f"{MAX_WAITING[self._pace]:,} such requests are waiting. Try again shortly.",
            )
        self._room -= 1
        try:
            # One thread to a request, so that a batch leaves the other cores free.
            return await asyncio.wrap_future(self._pool.submit(use_threads(1)(work), *arguments))
        finally:
            self._room += 1


class Front:
    """An ASGI application around `rest`, whose `paths` say whether they need no key."""

    def __init__(
        self, rest: ASGIApp, paths: dict[str, bool], watcher: Watcher, gate: Gate, metrics: Metrics
    ) -> None:
        self._rest, self._paths = rest, paths
        self._watcher, self._gate, self._metrics = watcher, gate, metrics
        self._lanes = {pace: Lane(pace) for pace in _THREADS}
        self._routes: dict[str, tuple[Answering, type[Question]]] = {
            path: (answer, answer.__annotations__["question"]) for path, answer in ROUTES.items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._rest(scope, receive, send)
        started, path, status, body = perf_counter(), scope["path"], 200, None
        try:
            headers = dict(scope["headers"])
            self._gate.check(headers, self._paths.get(path, False))
            if scope["method"] == "POST" and path in self._routes:
                answer, kind = self._routes[path]
                question = kind.model_validate_json(await read_body(headers, receive))
                served = self._watcher.served
                if (pace := question.pace(served)) is Pace.INSTANT:
                    body = self._encoded(answer, question, served)
                else:
                    body = await self._lanes[pace].run(self._encoded, answer, question, served)
            else:
                status = await self._pass_on(scope, receive, send)
        except Exception as error:
            status, detail = _refusal(error)
            body = orjson.dumps({"detail": detail})
        route = path if path in self._paths else "other"
        self._metrics.count_request(route, status, perf_counter() - started)
        if body is not None:
            await send_json(send, status, body)
        return None

    def _encoded(self, answer: Answering, question: Question, served: Served) -> bytes:
        result = answer(question, served)
        self._metrics.count_lists(result)
        return orjson.dumps(result)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> int:
        statuses = []

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                statuses.append(message["status"])
                message["headers"] = [*message["headers"], _NO_SNIFFING]
            await send(message)

        await self._rest(scope, receive, noting)
        return statuses[0]


async def read_body(headers: dict[bytes, bytes], receive: Receive) -> bytearray:
    body, declared = bytearray(), int(headers.get(b"content-length", 0))
    while max(declared, len(body)) <= MAX_BODY_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= MAX_BODY_BYTES:
            return body.removeprefix(b"\xef\xbb\xbf")  # Windows editors start a file with this.
    raise RefusalError(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Split the request.")


async def send_json(send: Send, status: int, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if status != 200:
        headers += _MORE_HEADERS.get(status, ())
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _refusal(error: Exception) -> tuple[int, str]:
    if isinstance(error, RefusalError):
        return error.status, error.detail
    if isinstance(error, KinrecError):
        return 422, str(error)
    if isinstance(error, ValidationError):
        faults = error.errors(include_url=False, include_input=False)[:_FAULTS_NAMED]
        status = 400 if faults[0]["type"] == "json_invalid" else 422
        return status, " ".join(map(_sentence, faults))
    frames = " < ".join(
        f"{frame.filename}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)[::-1]
    )
    log.error("A request failed with %r at %s", error, frames)
    return 500, "The server failed on this request. Its log has the cause."


def _sentence(fault: Any) -> str:
    place = ".".join(map(str, fault["loc"])) or "body"
    if fault["type"] == "extra_forbidden":
        return f"{place}: There is no such field; /openapi.json lists them."
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}."
