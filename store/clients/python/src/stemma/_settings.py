"""A client's options, and how it finds the service."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from .errors import InvalidError, UnauthorizedError, UnreachableError

DEFAULT_URL = "http://127.0.0.1:7433"


@dataclass(frozen=True)
class Address:
    """Where the service is now, and the token for it."""

    url: str
    token: str = field(repr=False)

    @property
    def socket(self) -> str | None:
        return self.url.removeprefix("unix:") if self.url.startswith("unix:") else None

    @property
    def base(self) -> str:
        return "http://localhost" if self.socket else self.url.rstrip("/")

    def unreachable(self, cause: str, *, maybe_sent: bool = False) -> UnreachableError:
        error = UnreachableError(
            f"Stemma is not reachable at {self.url} ({cause}). Start it with `stemma serve`, or set STEMMA_URL."
        )
        error.maybe_sent = maybe_sent
        return error


@dataclass(frozen=True)
class Settings:
    url: str | None
    token: str | None = field(repr=False)
    home: str | os.PathLike[str] | None
    retry_seconds: float
    timeout: float

    def home_dir(self) -> Path:
        return Path(self.home or os.environ.get("STEMMA_HOME") or Path.home() / ".stemma")

    def locate(self) -> Address:
        """Look the service up afresh: it may have started since the last attempt, or moved to another port."""
        url = self.url or os.environ.get("STEMMA_URL") or self._read("url") or DEFAULT_URL
        token = (self.token or os.environ.get("STEMMA_TOKEN") or self._read("token")).strip()
        # The HTTP library would refuse such a header too, but would quote it.
        if not (token.isascii() and token.isprintable()):
            raise InvalidError("the token has a character that is not printable ASCII")
        address = Address(url, token)
        _check_url(address)
        return address

    def _read(self, name: str) -> str:
        path = self.home_dir() / name
        try:
            return path.read_text("utf-8-sig", errors="replace").strip().partition("\n")[0]
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise UnauthorizedError(
                f"cannot read {path}: {error.strerror} (set STEMMA_URL and STEMMA_TOKEN to do without the home)"
            ) from error


def _check_url(address: Address) -> None:
    try:
        url = httpx.URL(address.base)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        # It is not quoted, since it may hold a password.
        raise InvalidError("the service's URL must be http://HOST:PORT, https://HOST or unix:PATH, with no login")
