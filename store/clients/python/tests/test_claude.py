"""StemmaSessionStore against the Claude Agent SDK's contract. The SDK itself is not run: conda-forge lacks it."""

import asyncio
import hashlib
import json
import random
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from relay import Relay
from service import Service
from stemma import AsyncStemma, InvalidError, Stemma, UnauthorizedError, UnreachableError, _outbox
from stemma.claude import SessionKey, StemmaSessionStore

SESSION = "5b0c3a52-8c1e-4f6a-9d27-0e4b7a1c6f93"
KEY: SessionKey = {"project_key": "-home-ana-orchard", "session_id": SESSION}
SUB: SessionKey = {**KEY, "subpath": "subagents/agent-1"}

NewStore = Callable[..., StemmaSessionStore]
run = asyncio.run


@pytest.fixture
def new_store(service: Service) -> Iterator[NewStore]:
    stores: list[StemmaSessionStore] = []

    def new_store(spool_dir: Path | None = None, **options: Any) -> StemmaSessionStore:
        stores.append(StemmaSessionStore(AsyncStemma(home=service.home, **options), spool_dir=spool_dir))
        return stores[-1]

    yield new_store
    for store in stores:
        run(store.aclose())


@pytest.fixture
def no_redelivery(monkeypatch: pytest.MonkeyPatch) -> None:
    """Leave the spool for the test's own calls to drain."""
    monkeypatch.setattr(_outbox, "_REDELIVERY_PAUSE", 3600)


@pytest.fixture
def folded(monkeypatch: pytest.MonkeyPatch) -> list[Any]:
    """Stand in for the SDK's fold with one that lists the records' numbers. Return all the records that it gets."""
    seen: list[Any] = []

    def fold(previous: dict[str, Any] | None, key: SessionKey, entries: list[Any]) -> dict[str, Any]:
        seen.extend(entries)
        numbers = (previous["data"].get("numbers", []) if previous else []) + [entry.get("n") for entry in entries]
        return {"session_id": key["session_id"], "mtime": 0, "data": {"numbers": numbers}}

    monkeypatch.setitem(sys.modules, "claude_agent_sdk", SimpleNamespace(fold_session_summary=fold))
    return seen


def note(n: int) -> dict[str, Any]:
    """Return a record with no uuid, which only its batch's key can keep from being doubled."""
    return {"type": "x", "n": n}


def exchange(n: int, prompt: str, reply: str) -> list[dict[str, Any]]:
    shared = {"sessionId": SESSION, "cwd": "/home/ana/orchard", "timestamp": f"2026-03-01T12:00:0{n}.000Z"}
    answer = {"id": f"msg_{n}", "role": "assistant", "model": "mock", "content": [{"type": "text", "text": reply}]}
    question = {"role": "user", "content": prompt}
    return [
        {"type": "queue-operation", "operation": "enqueue"},
        {"type": "user", "uuid": f"u{n}", "parentUuid": f"a{n - 1}" if n else None, "message": question, **shared},
        {"type": "assistant", "uuid": f"a{n}", "parentUuid": f"u{n}", "message": answer, **shared},
    ]


def spooled(service: Service) -> list[Path]:
    return sorted((service.home / "spool").glob("*"))


class Contract:
    """What the SDK asks of a store, in memory."""

    def __init__(self) -> None:
        self._logs: dict[tuple[str, str, str | None], list[Any]] = {}

    @staticmethod
    def _name(key: SessionKey) -> tuple[str, str, str | None]:
        return key["project_key"], key["session_id"], key.get("subpath")

    def append(self, key: SessionKey, records: list[Any]) -> None:
        for record in records:
            log = self._logs.setdefault(self._name(key), [])
            if "uuid" not in record or all(record["uuid"] != known.get("uuid") for known in log):
                log.append(record)

    def load(self, key: SessionKey) -> list[Any] | None:
        return self._logs.get(self._name(key))

    def delete(self, key: SessionKey) -> None:
        parts = 3 if "subpath" in key else 2
        self._logs = {name: log for name, log in self._logs.items() if name[:parts] != self._name(key)[:parts]}

    def subkeys(self, key: SessionKey) -> list[str]:
        return sorted(name[2] for name in self._logs if name[:2] == self._name(key)[:2] and name[2])

    def summaries(self, project: str) -> dict[str, Any]:
        main = {name[1]: log for name, log in self._logs.items() if name[0] == project and not name[2]}
        return {session: {"numbers": [record.get("n") for record in log]} for session, log in main.items()}


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.usefixtures("folded")
def test_random_operations_keep_the_contract_through_kills(
    service: Service, relay: Relay, new_store: NewStore, seed: int
) -> None:
    rng, store, contract = random.Random(seed), new_store(url=relay.url), Contract()

    def random_record(n: int) -> dict[str, Any]:
        text = rng.choice(["pears", "梨 🍐", "half \ud83d", "nul \x00", ""])
        uuid = f"u{rng.randrange(30)}"
        return rng.choice(
            [
                {"type": "x"},
                note(n),
                {"type": "x", "uuid": uuid, "values": [None, 2**70, 0.1, {text: []}]},
                {
                    "type": "user",
                    "uuid": uuid,
                    "parentUuid": f"u{rng.randrange(30)}",
                    "message": {"role": "user", "content": text},
                },
                {"type": "assistant", "uuid": uuid, "message": text},
            ]
        )

    async def check(key: SessionKey) -> None:
        assert await store.load(key) == contract.load(key)
        assert sorted(await store.list_subkeys(key)) == contract.subkeys(key)
        listed = {session["session_id"]: session["mtime"] for session in await store.list_sessions(key["project_key"])}
        summaries = await store.list_session_summaries(key["project_key"])
        assert {summary["session_id"]: summary["data"] for summary in summaries} == contract.summaries(
            key["project_key"]
        )
        assert {summary["session_id"]: summary["mtime"] for summary in summaries} == listed

    keys: list[SessionKey] = [
        {"project_key": project, "session_id": session, **subpath}
        for project in ("A", "a/b")
        for session in (SESSION, "sess")
        for subpath in ({}, {}, {"subpath": "subagents/agent-1"}, {"subpath": "subagents/agent-10"})
    ]

    async def operate() -> None:
        for step in range(150):
            key, choice = rng.choice(keys), rng.random()
            if step % 10 == 5:
                relay.lose_answer(then=service.restart if step % 50 == 5 else lambda: None)
            if choice < 0.7:
                records = [random_record(step) for _ in range(rng.randrange(4))]
                await store.append(key, records)
                contract.append(key, records)
            elif choice < 0.8:
                await store.delete(key)
                contract.delete(key)
            else:
                await check(key)
        for key in keys:
            await check(key)

    run(operate())
    assert relay.lost >= 10
    assert spooled(service) == []
    service.command("doctor")


def test_records_become_entries_and_a_fork_has_them_with_its_sub_agents(service: Service, new_store: NewStore) -> None:
    store, stemma = new_store(), Stemma(home=service.home)
    run(store.append(SUB, exchange(0, "Look at row 3.", "It is ripe.")))
    run(store.append(KEY, exchange(1, "When do we pick?", "On Friday.")))
    messages = [entry["content"] for entry in stemma.sessions.history(SESSION) if entry["type"].endswith("_message")]
    assert messages == ["When do we pick?", "On Friday."]

    fork: SessionKey = {**KEY, "session_id": stemma.sessions.fork(SESSION)["id"]}
    assert [record.get("uuid") for record in run(store.load(fork))] == [None, "u1", "a1"]
    assert run(store.list_subkeys(fork)) == [SUB["subpath"]]


def test_appends_keep_the_order_of_their_calls_even_if_cancelled(new_store: NewStore) -> None:
    store = new_store()

    async def append_all() -> None:
        appends = [asyncio.create_task(store.append(KEY, [note(n)])) for n in range(30)]
        await asyncio.sleep(0)  # lets each one start
        for append in appends[10:20]:
            append.cancel()
        await asyncio.wait(appends)

    run(append_all())
    assert run(store.load(KEY)) == [note(n) for n in range(30)]


def test_mtime_is_whole_milliseconds_and_rises(new_store: NewStore) -> None:
    store, times = new_store(), [time.time_ns() // 1_000_000 - 1]
    for n in range(5):
        run(store.append(KEY, [note(n)]))
        times += [session["mtime"] for session in run(store.list_sessions(KEY["project_key"]))]
    assert times == sorted(set(times))
    assert [type(mtime) for mtime in times] == [int] * 6
    assert run(store.list_sessions("")) == []


def test_a_summary_reads_only_the_records_since_the_last(new_store: NewStore, folded: list[Any]) -> None:
    records = [note(n) for n in range(1202)]
    for batch in (records[:1200], records[1200:], []):
        store = new_store()
        run(store.append(KEY, batch))
        [summary] = run(store.list_session_summaries(KEY["project_key"]))
    assert folded == records == run(store.load(KEY))
    assert summary["data"] == {"numbers": list(range(1202))}


def test_a_turn_taken_while_the_service_is_down_is_remembered_by_the_next_process(
    service: Service, new_store: NewStore
) -> None:
    first, second = exchange(0, "When do we pick?", "On Friday."), exchange(1, "And if it rains?", "On Monday.")
    run(new_store().append(KEY, first))
    service.kill()
    host = """
import asyncio, json, sys
from stemma import AsyncStemma
from stemma.claude import StemmaSessionStore
store, (key, records) = StemmaSessionStore(AsyncStemma(sys.argv[1], home=sys.argv[2])), json.load(sys.stdin)
for record in records:
    asyncio.run(store.append(key, [record]))
"""
    command = [sys.executable, "-B", "-c", host, service.url, service.home]
    source = Path(_outbox.__file__).parent.parent
    ended = subprocess.run(
        command, input=json.dumps([KEY, second]), cwd=source, capture_output=True, text=True, check=True
    )
    assert ended.stderr.count("stemma serve") == 1, "it should warn once"
    assert [stat.S_IMODE(path.stat().st_mode) for path in [service.home / "spool", *spooled(service)]] == [0o700] + [
        0o600
    ] * 3

    service.start()
    assert run(new_store().load(KEY)) == first + second
    assert spooled(service) == []


def test_the_spool_drains_by_itself_after_each_outage(service: Service, new_store: NewStore) -> None:
    store, stemma = new_store(), Stemma(home=service.home)
    replies = (
        item["entry"]["content"]
        for item in stemma.feed(after="oldest")
        if item.get("entry", {}).get("type") == "agent_message"
    )
    for n in range(2):
        service.kill()
        run(store.append(KEY, exchange(n, "When?", f"On day {n}.")))
        service.start()
        assert next(replies) == f"On day {n}."


@pytest.mark.usefixtures("no_redelivery")
def test_a_spooled_batch_goes_before_a_new_one_and_not_after_a_delete(
    service: Service, relay: Relay, new_store: NewStore
) -> None:
    store = new_store(url=relay.url)
    relay.lose_answer(then=service.kill)
    for n in range(12):
        run(store.append(KEY, [note(n)]))
    run(store.append({**KEY, "session_id": "deleted"}, [note(0)]))
    service.start()

    run(store.append(KEY, [note(12)]))
    run(store.delete({**KEY, "session_id": "deleted"}))
    assert spooled(service) == []
    assert run(store.load(KEY)) == [note(n) for n in range(13)]
    assert run(store.load({**KEY, "session_id": "deleted"})) is None


@pytest.mark.usefixtures("no_redelivery")
def test_stores_that_drain_one_spool_at_once_double_nothing(service: Service, new_store: NewStore) -> None:
    stores = [new_store() for _ in range(3)]
    service.kill()
    for n in range(30):
        run(stores[n % 3].append(KEY, [note(n)]))
    service.start()

    async def flush_all() -> None:
        await asyncio.gather(*(store.flush() for store in stores))

    run(flush_all())
    assert spooled(service) == []
    assert run(stores[0].load(KEY)) == [note(n) for n in range(30)]


def test_the_spools_files_are_those_of_the_typescript_client(service: Service, new_store: NewStore) -> None:
    project, session = (hashlib.sha256(name.encode()).hexdigest()[:16] for name in ("梨", "s"))
    batch = {"key": "k", "project": "梨", "session_id": "s", "subpath": "sub", "records": [note(0)]}
    (service.home / "spool").mkdir()
    (service.home / "spool" / f"{project}-{session}-0000000001-k.json").write_text(
        json.dumps(batch, ensure_ascii=False)
    )
    assert run(new_store().load({"project_key": "梨", "session_id": "s", "subpath": "sub"})) == [note(0)]


def test_no_read_passes_a_failure_off_as_nothing(service: Service, new_store: NewStore) -> None:
    with pytest.raises(UnauthorizedError):
        run(new_store(token="made-up").load(KEY))
    service.kill()
    store = new_store(retry_seconds=0)
    for read in (store.load(KEY), store.list_subkeys(KEY), store.list_sessions("p"), store.list_session_summaries("p")):
        with pytest.raises(UnreachableError):
            run(read)


@pytest.mark.usefixtures("no_redelivery")
def test_a_damaged_file_is_set_aside_and_blocks_nothing(
    service: Service, new_store: NewStore, caplog: pytest.LogCaptureFixture
) -> None:
    store = new_store()
    service.kill()
    for n in range(3):
        run(store.append(KEY, [note(n)]))
    cut_short, other_json, _ = spooled(service)
    cut_short.write_text('{"key":')
    other_json.write_text("[]")
    service.start()

    assert run(store.load(KEY)) == [note(2)]
    assert [path.name for path in spooled(service)] == [f"{path.name}.refused" for path in (cut_short, other_json)]
    assert cut_short.name in caplog.text


@pytest.mark.usefixtures("no_redelivery")
def test_only_the_service_can_refuse_a_spooled_batch(service: Service, new_store: NewStore) -> None:
    store = new_store()
    service.kill()
    run(store.append(KEY, [note(0)]))
    run(store.append({**KEY, "session_id": "a" * 513}, [note(1)]))
    service.start()
    for mistake in ({"url": "localhost"}, {"token": "made\nup"}, {"token": "made-up"}):
        with pytest.raises((InvalidError, UnauthorizedError)):
            run(new_store(**mistake).flush())
    assert [path.suffix for path in spooled(service)] == [".json", ".json"]

    run(store.flush())
    assert [path.suffix for path in spooled(service)] == [".refused"]
    assert run(store.load(KEY)) == [note(0)]


def test_a_batch_that_is_refused_or_cannot_be_spooled_raises(service: Service, new_store: NewStore) -> None:
    with pytest.raises(InvalidError):
        run(new_store().append({**KEY, "session_id": ""}, [note(0)]))
    assert spooled(service) == []
    service.kill()
    with pytest.raises(FileExistsError):
        run(new_store(spool_dir=service.home / "token").append(KEY, [note(0)]))


def test_a_batch_that_is_too_large_goes_in_halves(new_store: NewStore) -> None:
    records = [{"type": "x", "uuid": f"u{n // 50_001}"} for n in range(100_001)]
    store = new_store()
    run(store.append(KEY, records))
    assert run(store.load(KEY)) == [records[0], records[-1]]


@pytest.mark.usefixtures("no_redelivery")
def test_a_record_that_is_too_large_is_kept_aside_and_stops_no_other(service: Service, new_store: NewStore) -> None:
    store = new_store()
    run(store.append(KEY, [{"type": "x", "text": "x" * (65 << 20)}, note(0)]))
    assert run(store.load(KEY)) == [note(0)]
    assert [path.suffix for path in spooled(service)] == [".refused"]


@pytest.mark.usefixtures("no_redelivery")
def test_a_mistake_in_the_settings_loses_no_batch(new_store: NewStore) -> None:
    for n, mistake in enumerate(({"url": "localhost"}, {"token": "made\nup"}, {"token": "made-up"})):
        run(new_store(**mistake).append(KEY, [note(n)]))
    assert run(new_store().load(KEY)) == [note(0), note(1), note(2)]


def test_an_empty_subpath_does_not_delete_the_session(new_store: NewStore) -> None:
    store = new_store()
    run(store.append(KEY, [note(0)]))
    with pytest.raises(InvalidError):
        run(store.delete({**KEY, "subpath": ""}))
    assert run(store.load(KEY)) == [note(0)]
