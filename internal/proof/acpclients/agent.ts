// The agent behind Stemma. It keeps nothing when its process ends, and replies with
// the markers (words such as #a) that its session holds. A prompt's last word asks for more.
import { randomUUID } from "node:crypto";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

interface Session {
  opened: acp.NewSessionRequest;
  prompts: string[];
  cancel?: () => void;
}

const sessions = new Map<string, Session>();

function find(id: string): Session {
  const session = sessions.get(id);
  if (!session) throw acp.RequestError.resourceNotFound(id);
  return session;
}

async function prompt({ sessionId, prompt }: acp.PromptRequest, client: acp.AgentContext): Promise<acp.PromptResponse> {
  const session = find(sessionId);
  const send = (update: acp.SessionUpdate): Promise<void> => client.notify("session/update", { sessionId, update });
  const say = (text: string): Promise<void> => send({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  const text = prompt.map((block) => (block.type === "text" ? block.text : `#${block.type}`)).join(" ");
  session.prompts.push(text);

  switch (text.trim().split(/\s/).at(-1)) {
    case "WHERE":
      await say(JSON.stringify({ cwd: session.opened.cwd, mcpServers: session.opened.mcpServers }));
      return { stopReason: "end_turn" };
    case "LONG":
      await say("and so on");
      return { stopReason: "max_tokens" };
    case "WAIT": {
      const cancelled = new Promise<void>((resolve) => (session.cancel = resolve));
      await say("waiting");
      await cancelled;
      return { stopReason: "cancelled" };
    }
    case "TOOL": {
      const toolCall = { toolCallId: randomUUID(), title: "shell", rawInput: { command: "make" } };
      await send({ sessionUpdate: "agent_thought_chunk", content: { type: "text", text: "Hm." } });
      await send({ sessionUpdate: "tool_call", ...toolCall });
      const options: acp.PermissionOption[] = [
        { optionId: "yes", name: "Yes", kind: "allow_once" },
        { optionId: "no", name: "No", kind: "reject_once" },
      ];
      const request: acp.RequestPermissionRequest = { sessionId, toolCall, options };
      const { outcome } = await client.request("session/request_permission", request);
      const allowed = outcome.outcome === "selected" && outcome.optionId === "yes";
      await send({ sessionUpdate: "tool_call_update", ...toolCall, status: allowed ? "completed" : "failed", rawOutput: allowed ? "made" : "refused" });
    }
  }
  await say(`saw ${session.prompts.join(" ").match(/(?<=#)[a-z]+/g)?.join(" ")}`);
  return { stopReason: "end_turn" };
}

acp
  .agent({ name: "forgetful" })
  .onRequest("initialize", () => ({
    protocolVersion: 1,
    agentCapabilities: { promptCapabilities: { image: true }, mcpCapabilities: { http: true } },
  }))
  .onRequest("session/new", ({ params }) => {
    const sessionId = randomUUID();
    sessions.set(sessionId, { opened: params, prompts: [] });
    return { sessionId };
  })
  .onRequest("session/prompt", ({ params, client }) => prompt(params, client))
  .onNotification("session/cancel", ({ params }) => find(params.sessionId).cancel?.())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>));
