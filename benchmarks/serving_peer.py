"""implicit's ALS as a service, with kinrec's Uvicorn settings, validation and JSON writer.

"fastapi" is an ordinary route at its quickest: on the event loop, with no response model.
"bare" skips FastAPI's dispatch as kinrec does. Neither has a gate or metrics.
"""

import pickle
import socket
import sys
from pathlib import Path

import orjson
import uvicorn
from fastapi import FastAPI, Response
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from kinrec.server.front import read_body, send_json
from kinrec.server.running import UVICORN_SETTINGS


class Question(BaseModel):
    user: str
    k: int = 10


def main(path: str, dispatch: str) -> None:
    model, matrix, users, items = pickle.loads(Path(path).read_bytes())
    model.num_threads = 1  # As for kinrec: the other core is the client's.
    rows = {user: (row, matrix[row]) for row, user in enumerate(users)}  # Slicing is slow.

    def answer(question: Question) -> bytes:
        found, scores = model.recommend(*rows[question.user], N=question.k)
        listed = zip(found.tolist(), scores.tolist(), strict=True)
        entries = [{"item": items[item], "score": score} for item, score in listed]
        return orjson.dumps({"items": entries, "source": "personal"})

    app = FastAPI()

    @app.post("/recommend")
    async def recommend(question: Question) -> Response:
        return Response(answer(question), media_type="application/json")

    async def bare(scope, receive, send) -> None:
        body = await read_body(dict(scope["headers"]), receive)
        await send_json(send, 200, answer(Question.model_validate_json(body)))

    config = uvicorn.Config({"fastapi": app, "bare": bare}[dispatch], **UVICORN_SETTINGS)
    with socket.create_server(("127.0.0.1", 0)) as listener, threadpool_limits(1, "blas"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
