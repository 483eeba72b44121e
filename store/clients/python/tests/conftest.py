import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from blocking import Blocking
from relay import Relay
from service import Service
from stemma import AsyncStemma, Stemma, _settings


@pytest.fixture(autouse=True)
def _scratch_environment(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keep a client that finds nothing away from the user's own home and service."""
    for name in [name for name in os.environ if name.startswith("STEMMA_") and name != "STEMMA_BINARY"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setattr(_settings, "DEFAULT_URL", f"unix:{tmp_path}/default.sock")


@pytest.fixture
def service(tmp_path: Path) -> Iterator[Service]:
    with Service(tmp_path) as service:
        yield service


@pytest.fixture
def relay(service: Service) -> Iterator[Relay]:
    with Relay(service) as relay:
        yield relay


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request: pytest.FixtureRequest) -> Iterator[Callable[..., Stemma]]:
    """Make clients of each kind in turn. The asyncio one is wrapped, so that one test serves both."""
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner())

        def connect(**options: Any) -> Stemma:
            blocking = request.param == "blocking"
            return stack.enter_context(Stemma(**options) if blocking else Blocking(AsyncStemma(**options), runner))

        yield connect


@pytest.fixture
def stemma(service: Service, connect: Callable[..., Stemma]) -> Stemma:
    return connect(home=service.home)


@pytest.fixture
def relayed(service: Service, relay: Relay, connect: Callable[..., Stemma]) -> Stemma:
    return connect(url=relay.url, home=service.home)
