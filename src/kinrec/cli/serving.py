"""The command that serves a model file."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from kinrec.cli.options import ModelPath
from kinrec.errors import KinrecError

_EXTRA = "fastapi", "orjson", "prometheus_client", "uvicorn"


def serve(
    model: ModelPath,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    workers: Annotated[
        int, Option(metavar="N", min=1, max=256, help="Processes, which share the model.")
    ] = 1,
    api_key_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the key; by default KINREC_API_KEY does.")
    ] = None,
) -> None:
    """Answer over HTTP, with a page at /, and follow the file as it is replaced."""
    if not all(map(find_spec, _EXTRA)):
        raise KinrecError("Serving needs the serve extra. Install it: pip install 'kinrec[serve]'")
    from kinrec.server import access, running

    running.serve(model, host, port, workers, access.read_key(api_key_file))
