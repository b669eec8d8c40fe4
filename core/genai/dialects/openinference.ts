import { isObject } from "../../text/json.ts";
import { type Dialect, roleTable } from "../dialect.ts";
import { firstOf, unflatten } from "../keys.ts";
import { label, listOf } from "../payload/data.ts";

const KINDS = roleTable({
  model: ["llm"],
  tool: ["tool"],
  agent: ["agent"],
  none: ["retriever", "reranker", "embedding", "guardrail", "evaluator", "prompt"],
});
const MODEL_KEYS = [
  "llm.input_messages.*",
  "llm.output_messages.*",
  "llm.model_name",
  "llm.token_count.*",
  "llm.choices.*",
];
const OTHER_MODEL_KEYS = ["llm.prompts*", "llm.tools.*", "llm.invocation_parameters", "llm.provider", "llm.system"];
const FILLERS = ["message", "message_content", "tool_call", "completion", "prompt"];

export const openInference: Dialect = {
  captureHint: "OpenInference: unset the OPENINFERENCE_HIDE_* variables",
  keys: ["openinference.span.kind", ...MODEL_KEYS, ...OTHER_MODEL_KEYS, "output.value", "input.value"],
  role({ attributes }) {
    const kind = label(attributes.get("openinference.span.kind"));
    if (kind) return KINDS.get(kind.toLowerCase()) ?? "step";
    if (attributes.has("gen_ai.operation.name")) return undefined;
    if (firstOf(attributes, [...MODEL_KEYS, ...OTHER_MODEL_KEYS])) return "model";
    return attributes.has("tool.name") ? "tool" : "step";
  },
  prompts: ["input.value"],
  tool: {
    name: ["tool.name"],
    callId: ["tool.id", "tool_call.id"],
    arguments: ["input.value", "tool_call.function.arguments"],
    result: ["output.value"],
  },
  context: { agent: ["agent.name"], model: ["llm.model_name"] },
  content: [
    ...["llm.input_messages*", "llm.output_messages*", "llm.choices*", "llm.prompts*", "llm.prompt_template.template"],
    ...["llm.prompt_template.variables", "llm.function_call", "tool.parameters", "*.document.content"],
    ...["*.document.metadata", "reranker.query", "embedding.embeddings.*", "embedding.text"],
    // Several packages leave the instructions or the system prompt among the parameters.
    "llm.invocation_parameters",
  ],
  read(inspection) {
    const { attributes } = inspection;
    if (inspection.readsAnswers) {
      for (const key of ["llm.output_messages", "llm.choices"]) {
        const messages = listOf(unflatten(attributes, key, FILLERS)).map(withFunctionCall);
        if (messages.length > 0) inspection.answer(messages, `attributes/${key}`, "messages");
      }
      const form = attributes.get("output.mime_type") === "application/json" ? "json" : "either";
      inspection.answer(attributes.get("output.value"), "attributes/output.value", form);
    }
    for (const key of inspection.readsPrompts ? ["llm.prompts", "llm.input_messages"] : []) {
      inspection.prompt(unflatten(attributes, key, FILLERS) ?? attributes.get(key), `attributes/${key}`);
    }
  },
};

/** Puts the older keys for a call into today's shape, and gives the calls among the contents their type. */
function withFunctionCall(message: unknown): unknown {
  if (!isObject(message)) return message;
  const { function_call_name: name, function_call_arguments_json: written } = message;
  const contents = listOf(message.contents).map((part) =>
    isObject(part) && part.function ? { ...part, type: "tool_call" } : part,
  );
  return { ...message, contents, function_call: (name ?? written) && { name, arguments: written } };
}
