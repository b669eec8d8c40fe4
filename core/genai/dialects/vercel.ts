/** The Vercel AI SDK's own keys. From version 7 it writes the OpenTelemetry conventions unless told otherwise. */
import type { Dialect } from "../dialect.ts";
import { firstOf } from "../keys.ts";
import { label } from "../payload/data.ts";

export const vercel: Dialect = {
  captureHint: "Vercel AI SDK: leave recordOutputs on",
  keys: ["ai.operationId", "ai.model.*", "ai.prompt*", "ai.response.*", "ai.result.*", "ai.toolCall.*"],
  role({ attributes, name }) {
    const operation = label(attributes.get("ai.operationId")) ?? name;
    if (operation.startsWith("ai.toolCall") || firstOf(attributes, ["ai.toolCall.*"])) return "tool";
    if (/^ai\.(?:embed|rerank)/.test(operation)) return "none";
    if (/\.do(?:Generate|Stream)/.test(operation)) return "model";
    if (operation.startsWith("ai.")) return "agent";
    return attributes.has("gen_ai.operation.name") ? undefined : "model";
  },
  answers: {
    "ai.response.text": "text",
    "ai.response.object": "text",
    "ai.response.toolCalls": "messages",
    "ai.result.text": "text",
    "ai.result.object": "text",
    "ai.result.toolCalls": "messages",
  },
  prompts: ["ai.prompt", "ai.prompt.messages"],
  tool: {
    name: ["ai.toolCall.name"],
    callId: ["ai.toolCall.id"],
    arguments: ["ai.toolCall.args", "ai.toolCall.input"],
    result: ["ai.toolCall.result", "ai.toolCall.output"],
  },
  context: {
    user: ["ai.telemetry.metadata.userId", "ai.settings.context.userId"],
    conversation: ["ai.telemetry.metadata.sessionId", "ai.settings.context.sessionId"],
    agent: ["ai.telemetry.functionId"],
    response: ["ai.response.id"],
    model: ["ai.response.model", "ai.model.id"],
  },
  content: ["ai.response.reasoning", "ai.response.files", "ai.value*", "ai.embedding*", "ai.documents"],
};
