"""Who may ask: anyone with the API key or, where there is none, this machine alone."""

from __future__ import annotations

import hashlib
import hmac
import os
import re
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from kinrec.errors import KinrecError

KEY_VARIABLE = "KINREC_API_KEY"
MIN_KEY_LENGTH = 16

_AUTHORITY = re.compile(rb"(?:https?://)?(?:\[([\w:.]+)\]|([\w.-]+))(?::\d+)?")


class RefusalError(Exception):
    """A request that gets this status and message in place of an answer."""

    def __init__(self, status: int, detail: str) -> None:
        self.status, self.detail = status, detail


def read_key(file: Path | None) -> str | None:
    """The key in `file`, or else the one in the environment."""
    if file is None:
        key, place = os.environ.get(KEY_VARIABLE), KEY_VARIABLE
    else:
        try:
            key, place = file.read_text("utf-8-sig", errors="replace"), str(file)
        except OSError as error:
            raise KinrecError(f"Cannot open {file}: {error.strerror}. Check the path.") from error
    if key is not None and not re.fullmatch(f"[!-~]{{{MIN_KEY_LENGTH},}}", key := key.strip()):
        raise KinrecError(
            f"The API key in {place} must be {MIN_KEY_LENGTH} or more ASCII characters without"
            " spaces. Make one with: openssl rand -hex 16"
        )
    return key


def is_loopback(host: str) -> bool:
    """Names are never looked up, since whoever owns one decides where it leads."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def check_host(host: str, key: str | None) -> None:
    if key is None and not is_loopback(host):
        raise KinrecError(
            f"--host {host!r} would open every user's history to the network. Set {KEY_VARIABLE}"
            " or --api-key-file, or serve on 127.0.0.1."
        )


class Gate:
    def __init__(self, key: str | None) -> None:
        # Digests have one length, so comparing them does not give away the key's.
        self._digest = None if key is None else hashlib.sha256(key.encode()).digest()

    def check(self, headers: dict[bytes, bytes], is_public: bool) -> None:
        if self._digest is None:
            # Another site's page can reach loopback, also under its own name (DNS rebinding).
            host = headers.get(b"host", b"")
            if not (_names_loopback(host) and _names_loopback(headers.get(b"origin", host))):
                raise RefusalError(
                    403,
                    "Without an API key, the Host and Origin headers must name localhost or"
                    f" 127.0.0.1. For other names, start the server with {KEY_VARIABLE}.",
                )
        elif not is_public:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            fits = hmac.compare_digest(hashlib.sha256(given.strip()).digest(), self._digest)
            if not fits or scheme.lower() != b"bearer":
                raise RefusalError(
                    401, "The API key is missing or wrong. Send it as Authorization: Bearer KEY."
                )


@lru_cache(16)
def _names_loopback(header: bytes) -> bool:
    match = _AUTHORITY.fullmatch(header)
    return match is not None and is_loopback((match[1] or match[2]).decode())
