"""How a client finds the service, and what it says when it cannot."""

import asyncio
import os
import traceback
from collections.abc import Callable
from pathlib import Path

import pytest

from relay import Relay
from service import Service
from stemma import AsyncStemma, InvalidError, Stemma, UnauthorizedError, UnreachableError

Connect = Callable[..., Stemma]


def test_no_arguments_finds_the_service_even_on_a_new_port(
    service: Service, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("STEMMA_HOME", str(service.home))
    stemma = connect()
    stemma.sessions.create(id="harvest")
    service.restart()
    assert stemma.sessions.get("harvest")["id"] == "harvest"


def test_the_home_is_under_the_users_by_default(service: Service, connect: Connect) -> None:
    Path.home().mkdir()
    (Path.home() / ".stemma").symlink_to(service.home)
    assert list(connect().sessions.list()) == []


def test_arguments_come_before_the_environment_and_that_before_the_home(
    service: Service, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    token = (service.home / "token").read_text()
    monkeypatch.setenv("STEMMA_URL", service.url)
    monkeypatch.setenv("STEMMA_TOKEN", "made-up")
    with pytest.raises(UnauthorizedError):
        connect(home=service.home).sql("SELECT 1")
    assert connect(token=token).sql("SELECT 1 AS n") == [{"n": 1}]


def test_a_token_file_may_have_a_byte_order_mark(service: Service, connect: Connect, tmp_path: Path) -> None:
    (tmp_path / "token").write_text((service.home / "token").read_text() + "\r\n", "utf-8-sig")
    assert connect(url=service.url, home=tmp_path).sql("SELECT 1 AS n") == [{"n": 1}]


def test_a_unix_socket(tmp_path_factory: pytest.TempPathFactory, connect: Connect) -> None:
    scratch = tmp_path_factory.mktemp("u")  # a socket's path must be short
    with Service(scratch, listen=f"unix:{scratch}/s") as service:
        assert connect(home=service.home).sessions.create(id="a")["id"] == "a"


def test_a_proxy_in_the_environment_is_not_used(
    stemma: Stemma, service: Service, monkeypatch: pytest.MonkeyPatch, relay: Relay
) -> None:
    monkeypatch.setenv("HTTP_PROXY", relay.url)
    relay.lose_answer()
    stemma.sessions.create()
    assert relay.lost == 0


def test_the_error_says_how_to_start_the_service(service: Service, connect: Connect) -> None:
    service.kill()
    with pytest.raises(UnreachableError, match="Start it with `stemma serve`") as caught:
        connect(home=service.home, retry_seconds=0.1).sessions.create()
    assert service.url in str(caught.value)
    assert not caught.value.maybe_sent


def test_a_missing_token_is_named_but_health_needs_none(service: Service, connect: Connect) -> None:
    stemma = connect(url=service.url, retry_seconds=0)
    assert stemma.api.health() == {"status": "ok"}
    with pytest.raises(UnreachableError, match=r"no token in .*\.stemma/token"):
        stemma.sessions.create()


def test_no_error_quotes_a_credential(service: Service, connect: Connect) -> None:
    secret = "made-up-secret"
    for options in (
        {"url": service.url, "token": secret + "\nx"},
        {"url": service.url, "token": secret},
        {"url": service.url.replace("//", f"//user:{secret}@"), "token": "t"},
    ):
        with pytest.raises((InvalidError, UnauthorizedError)) as caught:
            connect(**options).sessions.create()
        assert secret not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("url", ["localhost", "unix:", "ftp://localhost", "http://localhost:port"])
def test_a_malformed_url_is_refused_at_once(connect: Connect, url: str) -> None:
    with pytest.raises(InvalidError, match="URL must be"):
        connect(url=url, token="t").sessions.create()


def test_an_asyncio_client_outlives_an_event_loop(service: Service) -> None:
    stemma = AsyncStemma(home=service.home)
    asyncio.run(stemma.sessions.create(id="a"))
    assert asyncio.run(stemma.sessions.get("a"))["id"] == "a"


def test_a_forked_child_opens_its_own_connections(service: Service) -> None:
    with Stemma(home=service.home, retry_seconds=0) as stemma:
        stemma.sql("SELECT 1")
        child = os.fork()
        agreed = False
        try:
            agreed = all(stemma.sql(f"SELECT {child + n} AS n") == [{"n": child + n}] for n in range(50))
        finally:
            if child == 0:
                os._exit(not agreed)
        assert os.waitpid(child, 0)[1] == 0
        assert agreed
