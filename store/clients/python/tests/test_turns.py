"""A turn as a scope, and turns that the server runs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from relay import Relay
from service import Service
from stemma import AsyncStemma, InvalidError, LeaseLostError, NotFoundError, Stemma, StemmaError


def test_a_message_is_answered_once(stemma: Stemma) -> None:
    with stemma.turns.take("When do we pick?", channel="C", message_id="m1") as turn:
        assert turn.held
        turn.append([{"type": "agent_message", "content": "Friday."}])
    assert (turn.held, turn.reply) == (False, "Friday.")

    with stemma.turns.take("When do we pick?", channel="C", message_id="m1") as again:
        assert (again.held, again.reply, again.id) == (False, "Friday.", turn.id)
        with pytest.raises(LeaseLostError, match="already done"):
            again.append([{"type": "agent_message", "content": "Monday."}])


def test_the_block_may_end_its_turn(stemma: Stemma) -> None:
    with stemma.turns.take("When?", session={"id": "s", "title": "Harvest"}) as turn:
        turn.end(reply="Friday.", usage={"output_tokens": 3})
    assert stemma.turns.get(turn.id)["usage"] == {"output_tokens": 3}
    assert stemma.sessions.get("s")["title"] == "Harvest"


def test_an_exception_fails_the_turn_and_goes_on(stemma: Stemma) -> None:
    with pytest.raises(RuntimeError, match="no model"), stemma.turns.take("When?", channel="C") as turn:
        raise RuntimeError("no model \ud83d" + "!" * 2_000_000)
    ended = stemma.turns.get(turn.id)
    assert ended["outcome"] == "failed"
    assert ended["error"].startswith("RuntimeError: no model")


def test_the_hosts_exception_is_not_hidden_by_a_service_that_is_down(stemma: Stemma, service: Service) -> None:
    def answer() -> None:
        with stemma.with_options(retry_seconds=0).turns.take("When?", channel="C"):
            service.kill()
            raise RuntimeError("no model")

    with pytest.raises(RuntimeError, match="could not record"):
        answer()


def test_the_lease_is_renewed_through_a_restart(stemma: Stemma, service: Service) -> None:
    with stemma.turns.take("When?", channel="C", lease_seconds=4) as turn:
        service.restart()
        # Nobody answers, so this outlasts the lease that the turn began with.
        assert turn.ask("order", timeout_seconds=4.5)["state"] == "expired"
        assert not turn.stopped.is_set()
    assert stemma.turns.get(turn.id)["outcome"] == "done"


def test_a_cancellation_stops_the_turn(stemma: Stemma, service: Service) -> None:
    with ThreadPoolExecutor() as pool, stemma.turns.take("When?", channel="C", lease_seconds=4) as turn:
        cancelled = pool.submit(service.command, "turn", "cancel", turn.id, "--by", "ana")
        turn.stopped.wait()
    cancelled.result()
    ended = stemma.turns.get(turn.id)
    assert (ended["outcome"], ended["cancelled_by"]) == ("interrupted", "ana")


def test_a_lease_that_cannot_be_renewed_stops_the_turn(stemma: Stemma, service: Service) -> None:
    def answer() -> None:
        with stemma.turns.take("When?", channel="C", lease_seconds=1) as turn:
            service.kill()
            turn.stopped.wait()
            service.start()

    with pytest.raises(LeaseLostError):
        answer()


def test_a_turn_whose_token_was_lost_is_taken_again(relayed: Stemma, relay: Relay) -> None:
    relay.lose_answer(b'"token"')
    with relayed.turns.take("When?", lease_seconds=2) as turn:
        turn.end(reply="Friday.")
    assert relay.lost == 1
    assert [session["entries"] for session in relayed.sessions.list()] == [2]


def test_cancelling_the_task_interrupts_its_turn(service: Service) -> None:
    async def check() -> None:
        async with AsyncStemma(home=service.home) as stemma:
            with pytest.raises(TimeoutError):  # noqa: PT012
                async with asyncio.timeout(None) as timeout, stemma.turns.take("When?", channel="C") as turn:
                    timeout.reschedule(0)
                    await turn.stopped.wait()
            assert (await stemma.turns.get(turn.id))["outcome"] == "interrupted"

    asyncio.run(check())


def test_approvals(stemma: Stemma) -> None:
    with stemma.turns.take("Order crates.", channel="C") as turn:
        first, second = (stemma.approvals.request(token=turn.token, tool=tool) for tool in ("order", "pay"))
        assert [approval["tool"] for approval in stemma.approvals.list()] == ["order", "pay"]
        stemma.approvals.allow(first["id"], by="ana")
        stemma.approvals.deny(second["id"], reason="Not yet.")
        assert stemma.approvals.wait(first["id"])["state"] == "allowed"
        assert stemma.approvals.wait(second["id"])["reason"] == "Not yet."


def test_a_result_comes_again_until_it_is_acknowledged(stemma: Stemma) -> None:
    first = stemma.turns.detach("one", agent="echo", scope="bot", channel="C")
    results = stemma.turns.undelivered(scope="bot")
    assert [next(results)["id"], next(results)["id"]] == [first["turn_id"]] * 2
    stemma.turns.ack(first["turn_id"])
    stemma.turns.detach("two", agent="echo", scope="bot", channel="C")
    assert next(results)["reply"] == "two"


def test_a_run_may_continue_the_last_session(stemma: Stemma) -> None:
    first = stemma.run("one", agent="echo", scope="bot").result()
    assert stemma.run("two", continue_=True).result()["session_id"] == first["session_id"]


def test_a_run_that_is_refused_leaves_no_session(stemma: Stemma) -> None:
    with pytest.raises((InvalidError, NotFoundError), match="nobody"):
        stemma.run("When?", agent="nobody")
    with pytest.raises(StemmaError, match="message_id"):
        stemma.run("When?", agent="echo", message_id="m1")
    assert list(stemma.sessions.list()) == []
