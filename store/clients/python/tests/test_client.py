"""What a host does daily, on both clients."""

import asyncio
import io
import pickle
import re
import tarfile

import httpx
import pytest

from service import Service
from stemma import (
    AsyncStemma,
    ConflictError,
    FellBehindError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    PreconditionFailedError,
    Stemma,
    TooLargeError,
)
from stemma.types import NewEntry


def said(*texts: str) -> list[NewEntry]:
    return [{"type": "user_message", "content": text} for text in texts]


def test_every_operation_has_a_method(service: Service, stemma: Stemma) -> None:
    paths = httpx.get(service.url + "/openapi.json", trust_env=False).json()["paths"]
    for item in paths.values():
        for operation in item.values():
            name = re.sub("^import$", "import_", operation["operationId"].replace("-", "_"))
            assert hasattr(stemma.api, name)


def test_append_fork_and_read_across_pages(stemma: Stemma) -> None:
    texts = [f"pear {n}" for n in range(7)]
    entries = said(*texts)
    added = stemma.sessions.append("harvest", entries, create=True)
    assert entries == said(*texts), "the caller's entries gained keys"
    stemma.sessions.fork("harvest", id="rainy", at=added["entries"][4]["id"])

    assert [entry["content"] for entry in stemma.sessions.history("harvest", limit=2)] == texts
    assert [entry["content"] for entry in stemma.sessions.history("rainy", last=3, limit=2)] == texts[2:5]
    assert [session["id"] for session in stemma.sessions.list(limit=1)] == ["rainy", "harvest"]
    assert [hit["snippet"] for hit in stemma.search("pear 6")] == ["pear 6"]


@pytest.mark.parametrize("name", ["team/a", "/", ".", "..", "a/../b", "50% ?#&+{}", "%2F", "梨🍐"])
def test_any_id_names_itself(stemma: Stemma, name: str) -> None:
    stemma.sessions.create(id=name)
    stemma.channels.set(name, scope=name, session_id=name)
    assert stemma.sessions.get(name)["id"] == name
    channel = stemma.channels.get(name, scope=name)
    assert (channel["channel"], channel["scope"]) == (name, name)


def test_text_comes_back_exactly_from_each_kind_of_stream(stemma: Stemma) -> None:
    text = "a\nb\r\n\x00\x85\u2028\u2029data: 🍐\n\n" * 20_000
    stemma.sessions.append("s", said(text), create=True)
    assert [entry["content"] for entry in stemma.api.stream_history("s")] == [text]
    assert next(stemma.feed(after="oldest", kind=["entries_appended"]))["entry"]["content"] == text


def test_streams_that_are_left_open_end_quietly_with_the_loop(
    service: Service, caplog: pytest.LogCaptureFixture
) -> None:
    stemma = AsyncStemma(home=service.home)
    held = []

    async def leave_open() -> None:
        await stemma.sessions.append("s", said("When?"), create=True)
        run = await stemma.run("When?", session_id="s", agent="echo")
        for stream in (aiter(run), stemma.feed(after="oldest"), stemma.api.stream_history("s")):
            held.append((stream, await anext(stream)))
        async for _ in stemma.feed(after="oldest"):
            break

    asyncio.run(leave_open())
    assert caplog.text == ""


def test_errors_are_typed_by_code(stemma: Stemma) -> None:
    with pytest.raises(NotFoundError, match='"nope"') as caught:
        stemma.sessions.get("nope")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.status, str(copy)) == ("not_found", 404, str(caught.value))

    stemma.sessions.create(id="a")
    with pytest.raises(ConflictError):
        stemma.sessions.create(id="a")
    with pytest.raises(TooLargeError):
        stemma.sessions.create(id="a" * 513)
    with pytest.raises(FellBehindError):
        next(stemma.feed(after="999999"))


def test_a_scoped_token(service: Service, stemma: Stemma) -> None:
    stemma.sessions.create(id="s")
    token = stemma.api.create_token(session_id="s", access="read")["token"]
    with Stemma(service.url, token) as reader:
        assert reader.sessions.get("s")["id"] == "s"
        with pytest.raises(ForbiddenError):
            reader.sessions.append("s", said("When?"))


def test_bad_arguments_name_their_cause(stemma: Stemma) -> None:
    with pytest.raises(InvalidError, match="empty"):
        stemma.sessions.delete("")
    with pytest.raises(InvalidError, match="not valid Unicode"):
        stemma.sessions.get("\ud83d")
    with pytest.raises(InvalidError, match="not JSON"):
        stemma.sessions.create(metadata={"x": float("nan")})
    with pytest.raises(InvalidError, match="titel"):
        stemma.sessions.create(titel="Harvest")
    with pytest.raises(InvalidError, match="mach"):
        list(stemma.sessions.list(mach="Harvest"))
    with pytest.raises(InvalidError, match="If-Match"):
        stemma.files.put("s", "a", b"", if_match="a\r\nb")
    with pytest.raises(TypeError, match="binary"):
        stemma.files.put("s", "a", "text")
    with pytest.raises(TooLargeError):
        stemma.sessions.get("a" * 100_000)


def test_channels_and_cursors(stemma: Stemma) -> None:
    first = stemma.channels.open("C042", scope="slack")
    stemma.channels.append("C042", said("When do we pick?"), scope="slack")
    assert [entry["content"] for entry in stemma.channels.history("C042", scope="slack")] == ["When do we pick?"]
    assert stemma.channels.reset("C042", scope="slack")["session_id"] != first["session_id"]
    stemma.channels.close("C042", scope="slack")
    assert list(stemma.channels.list()) == []

    stemma.cursors.set("slack", "17", expect="")
    assert stemma.cursors.get("slack")["value"] == "17"


def test_cron_claims(stemma: Stemma) -> None:
    stemma.sessions.create(id="harvest")
    task = stemma.cron.add("harvest", "Post the forecast", in_seconds=0.001)
    [fire] = stemma.cron.claim(wait_seconds=60)
    assert (fire["task_id"], fire["prompt"]) == (task["id"], "Post the forecast")
    assert stemma.cron.ack(fire["token"])["state"] == "done"
    assert stemma.cron.claim() == []

    times = stemma.api.next_cron_times("@daily", from_="2027-03-13T12:00:00Z", count=1)["times"]
    assert times[0]["at"] == "2027-03-14T00:00:00Z"


def test_files(stemma: Stemma) -> None:
    stemma.sessions.create(id="s")
    content = bytes(range(256)) * 4000
    stored = stemma.files.put("s", "notes/a b.bin", io.BytesIO(content))
    assert stemma.files.get("s", "notes/a b.bin") == content
    assert stemma.files.get("s", "notes/a b.bin", range="bytes=1-2") == b"\x01\x02"
    with pytest.raises(PreconditionFailedError):
        stemma.files.put("s", "notes/a b.bin", b"other", if_none_match="*")
    with tarfile.open(fileobj=io.BytesIO(b"".join(stemma.api.checkout_files("s")))) as archive:
        assert "notes/a b.bin" in archive.getnames()
    stemma.files.delete("s", "notes/a b.bin", if_match=stored["sha256"])
    assert list(stemma.files.list("s")) == []


def test_sql_never_drops_rows_or_columns_in_silence(stemma: Stemma) -> None:
    count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 10001) SELECT n FROM c"
    assert stemma.sql(count, max_rows=2) == [{"n": 1}, {"n": 2}]
    with pytest.raises(TooLargeError, match="max_rows"):
        stemma.sql(count)
    assert list(stemma.sql("SELECT 1 AS n, 2 AS n")[0].values()) == [1, 2]
