"""StemmaSession beside the OpenAI Agents SDK's own session, and under its Runner."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from types import SimpleNamespace
from typing import Any

import pytest
from agents import (
    Agent,
    Model,
    ModelResponse,
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    Session,
    SessionSettings,
    SQLiteSession,
    Usage,
    function_tool,
)
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
    ResponseReasoningItem,
)

import benchmark
from relay import Relay
from service import Service
from stemma import AsyncStemma, Stemma, UnreachableError
from stemma.openai import StemmaSession

TEXTS = ["", "pears", "pears", "梨 🍐", "half \ud83d", "nul \x00", "a\u2028b\r\n", "<&>", "x" * 5000]


def random_item(rng: random.Random) -> dict[str, Any]:
    text, call_id = rng.choice(TEXTS), f"call_{rng.randrange(3)}"
    return rng.choice(
        [
            {"role": rng.choice(["user", "system", "developer"]), "content": text},
            {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]},
            {
                "type": "message",
                "id": "__fake_id__",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
            },
            {"type": "function_call", "call_id": call_id, "name": "ripeness", "arguments": text},
            {"type": "function_call_output", "call_id": call_id, "output": text},
            {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": text}]},
            {"type": "compaction", "encrypted_content": text},
            {"type": "from_the_future", "values": [None, True, 2**70, 0.1, 1.0, {text: []}]},
            {"type": "message", "role": 7, "content": {"not": "a list"}},
            {},
        ]
    )


def random_operation(rng: random.Random) -> tuple[str, tuple[Any, ...]]:
    operations = [
        ("add_items", ([random_item(rng) for _ in range(rng.randrange(5))],)),
        ("get_items", (rng.choice([None, -1, 0, 1, 3, 5000]),)),
        ("pop_item", ()),
        ("clear_session", ()),
    ]
    return rng.choices(operations, weights=[8, 6, 6, 1])[0]


@pytest.mark.parametrize(("seed", "client"), [(1, AsyncStemma), (2, AsyncStemma), (3, Stemma)])
def test_random_operations_match_the_sdks_session_through_kills(
    service: Service, relay: Relay, seed: int, client: Callable[..., AsyncStemma | Stemma]
) -> None:
    rng = random.Random(seed)
    settings = SessionSettings(limit=4) if seed == 2 else None
    ours = StemmaSession(client(relay.url, home=service.home), "a/b", session_settings=settings)

    async def compare(theirs: Session) -> None:
        for step in range(200):
            if step % 10 == 5:
                relay.lose_answer(then=service.restart if step % 50 == 5 else lambda: None)
            name, arguments = random_operation(rng)
            got, wanted = [await getattr(session, name)(*arguments) for session in (ours, theirs)]
            assert got == wanted, f"step {step}: {name}"
        assert await ours.get_items(-1) == await theirs.get_items(-1)

    with closing(SQLiteSession("a/b", session_settings=settings)) as theirs:
        asyncio.run(compare(theirs))
    assert relay.lost == 20
    service.command("doctor")


class Scripted(Model):
    """Reasons and calls a tool, then replies. It keeps what it is sent."""

    def __init__(self, before_answer: Callable[[], None] = lambda: None) -> None:
        self.inputs: list[Any] = []
        self._before_answer = before_answer

    async def get_response(self, system_instructions: str | None, input: Any, *_: Any, **__: Any) -> ModelResponse:
        self.inputs.append(input)
        self._before_answer()
        n = len(self.inputs)
        if input[-1].get("role") == "user":
            output = [
                ResponseReasoningItem(
                    id=f"rs_{n}", type="reasoning", summary=[{"type": "summary_text", "text": "Check."}]
                ),
                ResponseFunctionToolCall(
                    type="function_call", call_id=f"call_{n}", name="ripeness", arguments='{"row":3}'
                ),
            ]
        else:
            text = ResponseOutputText(type="output_text", text="On Friday.", annotations=[])
            output = [
                ResponseOutputMessage(
                    id=f"msg_{n}", type="message", role="assistant", status="completed", content=[text]
                )
            ]
        return ModelResponse(output=output, usage=Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise NotImplementedError


@function_tool
def ripeness(row: int) -> str:
    return f"Row {row} is ripe."


def take_turn(model: Model, session: Session, prompt: str) -> None:
    agent = Agent(name="Grower", model=model, tools=[ripeness])
    result = asyncio.run(Runner.run(agent, prompt, session=session, run_config=RunConfig(tracing_disabled=True)))
    assert result.final_output == "On Friday."


def test_the_runner_sends_the_model_the_same_as_with_its_own_session_through_kills(
    service: Service, relay: Relay
) -> None:
    ours, theirs = Scripted(lambda: relay.lose_answer(then=service.restart)), Scripted()
    with closing(SQLiteSession("s")) as peer:
        for prompt in ("When do we pick?", "And row 4?"):
            take_turn(ours, StemmaSession(AsyncStemma(relay.url, home=service.home), "s"), prompt)
            take_turn(theirs, peer, prompt)
    assert relay.lost == 4
    assert ours.inputs == theirs.inputs
    assert len(ours.inputs[-1]) == 9


def test_items_are_real_entries_and_a_fork_goes_its_own_way(service: Service) -> None:
    stemma, model = Stemma(home=service.home), Scripted()
    assert isinstance(StemmaSession(stemma, "s"), Session)
    take_turn(model, StemmaSession(stemma, "s"), "When do we pick?")
    assert [(entry["type"], entry["content"]) for entry in stemma.sessions.history("s")] == [
        ("user_message", "When do we pick?"),
        ("thinking", "Check."),
        ("tool_call", '{"row":3}'),
        ("tool_result", "Row 3 is ripe."),
        ("agent_message", "On Friday."),
    ]

    stemma.sessions.fork("s", id="rainy")
    take_turn(model, StemmaSession(stemma, "rainy"), "And if it rains?")
    assert [item["content"] for item in model.inputs[-1] if item.get("role") == "user"] == [
        "When do we pick?",
        "And if it rains?",
    ]
    assert stemma.sessions.get("s")["entries"] == 5


def test_pop_clear_and_compaction_erase_nothing(service: Service) -> None:
    stemma = Stemma(home=service.home)
    session = StemmaSession(stemma, "s")
    summary = [{"type": "compaction", "encrypted_content": "gAAA"}]

    async def compact(**_: Any) -> SimpleNamespace:
        return SimpleNamespace(output=summary)

    async def change() -> None:
        await session.add_items([{"role": "user", "content": text} for text in ("cleared", "popped")])
        await session.pop_item()
        await session.clear_session()
        await session.add_items([{"role": "user", "content": "compacted"}])
        openai = SimpleNamespace(responses=SimpleNamespace(compact=compact))
        await OpenAIResponsesCompactionSession("s", session, client=openai).run_compaction({"force": True})
        assert await session.get_items() == summary

    asyncio.run(change())
    assert {"cleared", "popped", "compacted"} <= {entry["preview"] for entry in stemma.api.get_tree("s")["entries"]}


def test_a_session_longer_than_a_page(service: Service) -> None:
    session = StemmaSession(AsyncStemma(home=service.home), "s")
    items = [{"role": "user", "content": str(n)} for n in range(1500)]
    asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items()) == items
    assert asyncio.run(session.get_items(1200)) == items[300:]


def test_a_service_that_is_down_is_not_an_empty_session(service: Service) -> None:
    service.kill()
    with pytest.raises(UnreachableError):
        asyncio.run(StemmaSession(AsyncStemma(home=service.home, retry_seconds=0), "s").get_items())


def test_the_benchmark_runs() -> None:
    assert len(asyncio.run(benchmark.measure((100, 200), rounds=2))) == 8
