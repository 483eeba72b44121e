"""A terminal assistant on the OpenAI Agents SDK, whose conversation is in Stemma and so outlives it.

A line of stdin is a message, or one of /fork, /undo, /new and /search WORDS. The model is a stand-in that needs no
account, unless the argument names a real one.
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from typing import Any

from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from stemma import AsyncStemma, StemmaError, UnreachableError
from stemma.openai import StemmaSession

# The channel remembers which session is the current one.
SCOPE, CHANNEL = "assistant", "terminal"


async def answer(stemma: AsyncStemma, agent: Agent, line: str) -> str:
    channel = await stemma.channels.open(CHANNEL, scope=SCOPE)
    session_id = channel["session_id"]
    match line.split(maxsplit=1):
        case ["/fork"]:
            fork = await stemma.sessions.fork(session_id, scope=SCOPE, channel=CHANNEL)
            return f"Now in a fork, with {fork['inherited_entries']} entries."
        case ["/undo"]:
            await stemma.channels.rewind(CHANNEL, scope=SCOPE, turns=1)
            return "Took back the last turn."
        case ["/new"]:
            await stemma.channels.reset(CHANNEL, scope=SCOPE)
            return "Started again."
        case ["/search", words]:
            hits = stemma.search(words, scope=SCOPE, type="user_message")
            return "\n".join([hit["snippet"] async for hit in hits]) or "Nothing found."
    session = StemmaSession(stemma, session_id)
    result = await Runner.run(agent, line, session=session, run_config=RunConfig(tracing_disabled=True))
    return str(result.final_output)


class Recalling(Model):
    """Repeats all that the user has said, which shows what the session gave it."""

    async def get_response(self, system_instructions: str | None, input: Any, *_: Any, **__: Any) -> ModelResponse:
        said = " / ".join(item["content"] for item in input if item.get("role") == "user")
        text = ResponseOutputText(type="output_text", text=f"You said: {said}", annotations=[])
        reply = ResponseOutputMessage(id="reply", type="message", role="assistant", status="completed", content=[text])
        return ModelResponse(output=[reply], usage=Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise NotImplementedError("the assistant does not stream")


async def main() -> None:
    agent = Agent(name="Assistant", model=sys.argv[1] if sys.argv[1:] else Recalling())
    async with AsyncStemma() as stemma:
        for line in filter(None, map(str.strip, sys.stdin)):
            try:
                print(await answer(stemma, agent, line), flush=True)
            except UnreachableError as error:
                sys.exit(str(error))
            except StemmaError as error:
                print(error, file=sys.stderr)


if __name__ == "__main__":
    asyncio.run(main())
