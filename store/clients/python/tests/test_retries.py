"""Calls and streams through lost answers and a service that is killed."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from relay import Relay
from service import Service
from stemma import BusyError, ConflictError, Stemma, UnreachableError, _retry


def count(stemma: Stemma, view: str) -> int:
    return stemma.sql(f"SELECT count(*) AS n FROM {view}")[0]["n"]


def test_each_write_lands_once_when_the_service_dies_before_its_answer_arrives(
    relayed: Stemma, relay: Relay, service: Service
) -> None:
    writes = [
        lambda: relayed.sessions.create(id="s"),
        lambda: relayed.sessions.create(),
        lambda: relayed.sessions.append("s", [{"type": "user_message", "content": "again"}] * 2),
        lambda: relayed.cron.add("s", "Post", expr="@daily"),
        lambda: relayed.sessions.fork("s", id="gone", cron="none"),
        lambda: relayed.sessions.delete("gone"),
        lambda: relayed.sessions.fork("s", cron="none"),
        lambda: relayed.sessions.splice("s", drop=1, entries=[{"type": "user_message", "content": "spliced"}]),
        lambda: relayed.files.put("s", "a", io.BytesIO(b"pears")),
        lambda: relayed.turns.detach("When?", session_id="s", agent="echo"),
    ]
    for write in writes:
        relay.lose_answer(then=service.restart)
        write()
    assert relay.lost == len(writes)
    assert count(relayed, "v_sessions") == 3
    assert [entry["content"] for entry in relayed.sessions.history("s")][:2] == ["again", "spliced"]
    assert [entry["preview"] for entry in relayed.api.get_tree("s")["entries"]].count("spliced") == 1
    assert count(relayed, "v_cron") == 1
    assert count(relayed, "(SELECT id FROM v_turns UNION SELECT id FROM v_queued_turns)") == 1
    assert relayed.files.get("s", "a") == b"pears"


def test_a_lost_answer_does_not_hide_that_an_id_was_taken(relayed: Stemma, relay: Relay) -> None:
    relayed.sessions.create(id="s")
    relay.lose_answer()
    with pytest.raises(ConflictError):
        relayed.sessions.create(id="s")


def test_a_decision_whose_answer_was_lost_stands_unless_another_came_first(relayed: Stemma, relay: Relay) -> None:
    token = relayed.api.begin_turn("Order crates.", channel="C")["token"]
    approval = relayed.approvals.request(token=token, tool="order")
    relay.lose_answer()
    assert relayed.approvals.allow(approval["id"])["state"] == "allowed"
    relay.lose_answer()
    with pytest.raises(ConflictError):
        relayed.approvals.deny(approval["id"])


def test_a_write_that_has_no_key_is_not_repeated(relayed: Stemma, relay: Relay) -> None:
    relayed.channels.append("C", [{"type": "user_message", "content": text} for text in "abc"])
    for write in (lambda: relayed.channels.rewind("C", turns=1), lambda: relayed.cursors.set("bot", "1", expect="")):
        relay.lose_answer()
        with pytest.raises(UnreachableError) as caught:
            write()
        assert caught.value.maybe_sent
    assert [entry["content"] for entry in relayed.channels.history("C")] == ["a", "b"]


@pytest.fixture
def after_a_failure(monkeypatch: pytest.MonkeyPatch) -> Callable[[Callable[[], object]], None]:
    """Run a step once, between an attempt that fails and the next."""
    steps: list[Callable[[], object]] = []
    pause_after = _retry.Retries.pause_after

    def step_then_pause(retries: _retry.Retries, error: UnreachableError) -> float | None:
        if steps:
            steps.pop()()
        return pause_after(retries, error)

    monkeypatch.setattr(_retry.Retries, "pause_after", step_then_pause)
    return steps.append


def test_any_write_waits_for_a_service_that_is_down(
    stemma: Stemma, service: Service, after_a_failure: Callable[..., None]
) -> None:
    first = stemma.channels.open("C")
    service.kill()
    after_a_failure(service.start)
    assert stemma.channels.reset("C")["session_id"] != first["session_id"]


def test_busy_is_retried_unless_the_caller_will_not_wait(
    stemma: Stemma, service: Service, after_a_failure: Callable[..., None]
) -> None:
    with Stemma(home=service.home) as other:
        turn = other.api.begin_turn("When?", channel="C")
        with pytest.raises(BusyError) as caught:
            stemma.api.begin_turn("Why?", channel="C", no_wait=True)
        assert caught.value.retry_after > 0

        after_a_failure(lambda: other.api.end_turn(turn["token"]))
        assert stemma.sessions.append(turn["session_id"], [{"type": "other"}])["added"] == 1


def test_a_long_poll_may_outlast_the_timeout(stemma: Stemma) -> None:
    assert stemma.with_options(timeout=2, retry_seconds=0).cron.claim(wait_seconds=2.5) == []


def test_the_feed_resumes_with_no_gap_and_nothing_twice(relayed: Stemma, relay: Relay, service: Service) -> None:
    def append(*texts: str) -> None:
        relayed.sessions.append("s", [{"type": "user_message", "content": text} for text in texts], create=True)

    append("one", "two", "three")
    relay.lose_answer(b'"two"')
    feed = relayed.feed(after="oldest", kind=["entries_appended"])
    assert [item["entry"]["content"] for item in islice(feed, 3)] == ["one", "two", "three"]
    assert relay.lost == 1

    service.restart()
    append("four")
    assert next(feed)["entry"]["content"] == "four"


def test_a_feed_from_now_keeps_its_place_before_it_has_had_an_item(
    relayed: Stemma, relay: Relay, service: Service
) -> None:
    def miss_one() -> None:
        service.command("append", "s", "--create", "missed")
        relay.lose_answer(b"missed")

    relay.on_answer(b"\nid: ", miss_one)
    assert next(relayed.feed(kind=["entries_appended"]))["entry"]["content"] == "missed"
    assert relay.lost == 1


def test_a_run_resumes_where_it_broke_off(relayed: Stemma, relay: Relay, service: Service) -> None:
    run = relayed.run("When do we pick?", agent="echo")
    relay.lose_answer(b"event: result", then=service.restart)
    events = list(run)
    assert relay.lost == 1
    assert events[0]["type"] == "session"
    assert len({event["position"] for event in events}) == len(events)
    assert "".join(event["text"] for event in events if event["type"] == "text") == "When do we pick?"
    assert events[-1] == run.result()
    assert run.result()["outcome"] == "done"
    assert list(run) == []
    assert count(relayed, "v_undelivered_turns") == 0


def test_a_stream_that_cannot_resume_fails_and_does_not_end_short(relayed: Stemma, relay: Relay) -> None:
    relayed.sessions.append("s", [{"type": "user_message", "content": text} for text in ("one", "two")], create=True)
    relay.lose_answer(b'"two"')
    with pytest.raises(UnreachableError):
        list(relayed.api.stream_history("s"))
    relay.lose_answer(b"event: result")
    with pytest.raises(UnreachableError):
        list(relayed.api.run("Once", session_id="s", agent="echo"))
    assert count(relayed, "v_turns") == 1


def test_threads_that_share_a_client_lose_and_double_nothing_through_kills(service: Service) -> None:
    with Stemma(home=service.home) as stemma, ThreadPoolExecutor(4) as pool:
        stemma.sessions.create(id="s")
        texts = [str(n) for n in range(120)]
        appends = [pool.submit(stemma.sessions.append, "s", [{"type": "other", "content": text}]) for text in texts]
        for n, append in enumerate(appends):
            append.result()
            if n % 40 == 10:
                service.restart()
        assert sorted(entry["content"] for entry in stemma.sessions.history("s")) == sorted(texts)
