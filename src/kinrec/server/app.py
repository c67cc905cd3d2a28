"""The routes and their OpenAPI description."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from fastapi import Depends, FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from typing_extensions import TypedDict

import kinrec
from kinrec.server.access import Gate
from kinrec.server.answers import ROUTES, Current
from kinrec.server.front import Front
from kinrec.server.metrics import Metrics
from kinrec.server.watching import Watcher

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_REFUSALS = {
    400: "The body is not JSON.",
    401: "The API key is missing or wrong.",
    403: "Without an API key, Host and Origin must name this machine.",
    413: "The body is too large.",
    422: "The question is invalid, past a limit, or one that this model cannot answer.",
    429: "Too many requests are waiting.",
}


class Refusal(TypedDict):
    detail: str


class Health(TypedDict):
    """The status is "stale" when a newer file was refused; `problem` says why."""

    status: Literal["ok", "stale"]
    version: str
    problem: str | None


class Facts(TypedDict):
    """`popularity` has pairs of a place in the catalogue and the users of the item there."""

    version: str
    model: str
    task: str
    users: int
    items: int
    events: int
    has_orders: bool
    scale: list[float] | None
    horizon_seconds: float | None
    rules: dict[str, Any]
    popularity: list[list[int]]


def create_app(watcher: Watcher, key: str | None = None, shared: Path | None = None) -> Front:
    """`shared` is the folder in which several workers keep their metrics."""
    metrics = Metrics(watcher, shared)
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": Refusal, "description": text} for status, text in _REFUSALS.items()
    }
    # FastAPI's documentation pages load their scripts from other sites.
    app = FastAPI(
        title="kinrec",
        version=kinrec.__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.watcher = watcher
    guarded: dict[str, Any] = {
        "responses": refusals,
        "dependencies": [] if key is None else [Depends(HTTPBearer())],
    }
    for path, answer in ROUTES.items():
        app.post(path, **guarded)(answer)

    @app.get("/health")
    async def health() -> Health:
        """The server answers, and from which model. It needs no key."""
        status: Literal["ok", "stale"] = "ok" if (problem := watcher.problem) is None else "stale"
        return Health(status=status, version=watcher.served.version, problem=problem)

    @app.get("/model", **guarded)
    def model(served: Current) -> Facts:
        """What the model is, and what it can answer."""
        recommender, summary = served.recommender, served.recommender.summary
        return Facts(
            version=served.version,
            model=summary["model"],
            task=summary["task"],
            users=recommender.log.num_named_users,
            items=len(recommender.item_ids),
            events=len(recommender.log),
            has_orders=recommender.together is not None,
            scale=summary["log"]["scale"],
            horizon_seconds=(summary["probability"] or {}).get("horizon_seconds"),
            rules=summary["rules"],
            popularity=served.browser.curve(),
        )

    @app.get("/metrics", response_class=PlainTextResponse, **guarded)
    def prometheus() -> Response:
        """Counts and times of all workers, for Prometheus."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    for path, (name, media_type) in _PAGE.items():
        app.add_route(path, _asset(name, media_type))
    app.openapi()
    public = dict.fromkeys([*_PAGE, "/health", "/openapi.json"], True)
    paths = dict.fromkeys([*ROUTES, "/model", "/metrics"], False) | public
    return Front(app, paths, watcher, Gate(key), metrics)


def _asset(name: str, media_type: str) -> Callable[[Any], Response]:
    content = (files("kinrec.server") / "page" / name).read_bytes()
    return lambda request: Response(content, headers=_PAGE_HEADERS, media_type=media_type)
