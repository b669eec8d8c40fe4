/** OpenLLMetry (Traceloop). Others write its indexed `gen_ai.prompt` and `gen_ai.completion` keys too. */
import { isObject } from "../../text/json.ts";
import { type Dialect, roleTable } from "../dialect.ts";
import { unflatten } from "../keys.ts";
import { at, label, listOf } from "../payload/data.ts";
import type { Decoder } from "../payload/decoder.ts";
import { roleOfOperation } from "./otel.ts";

const KINDS = roleTable({ tool: ["tool"], agent: ["agent"], step: ["workflow", "task"], none: ["handoff"] });
const INPUT = "traceloop.entity.input";
const OUTPUT = "traceloop.entity.output";

export const openLlmetry: Dialect = {
  captureHint: "OpenLLMetry: unset TRACELOOP_TRACE_CONTENT, or set it to true",
  keys: ["traceloop.*", "llm.request.type", "gen_ai.is_streaming", "gen_ai.prompt.*.*", "gen_ai.completion.*"],
  role: ({ attributes }) =>
    KINDS.get(label(attributes.get("traceloop.span.kind"))) ??
    (attributes.has("gen_ai.operation.name") ? undefined : roleOfOperation(attributes, "llm.request.type")) ??
    (attributes.has(OUTPUT) ? "step" : undefined),
  answers: { [OUTPUT]: "json" },
  prompts: [INPUT],
  tool: {
    name: ["gen_ai.tool.name", "traceloop.entity.name"],
    callId: ["gen_ai.tool.call.id", "traceloop.association.properties.lc_tool_call_id"],
    arguments: [INPUT],
    result: [OUTPUT],
  },
  context: {
    user: ["traceloop.association.properties.user_id"],
    conversation: ["traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"],
    agent: ["traceloop.association.properties.lc_agent_name"],
  },
  content: ["gen_ai.prompt.*.*", "gen_ai.completion.*", "traceloop.prompt.template*", "db.query.result.*document*"],
  read(inspection) {
    const { attributes, decoder } = inspection;
    if (inspection.readsAnswers) {
      inspection.answer(unflatten(attributes, "gen_ai.completion"), "attributes/gen_ai.completion", "messages");
    }
    const prompts = inspection.readsPrompts ? listOf(unflatten(attributes, "gen_ai.prompt")) : [];
    if (prompts.length > 0)
      inspection.prompt(
        prompts.map((item) => withTextParts(item, decoder)),
        "attributes/gen_ai.prompt",
      );
  },
};

/** Content of several parts is a JSON string. A user can type JSON too, so no decision is taken from it. */
function withTextParts(message: unknown, decoder: Decoder): unknown {
  const { value, gap } = decoder.decode(at(message, "content"), false);
  if (!isObject(message) || gap || !Array.isArray(value) || !at(value[0], "type")) return message;
  return { ...message, content: value.filter((part) => !label(at(part, "type"))?.toLowerCase().includes("approval")) };
}
