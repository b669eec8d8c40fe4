/** MLflow encodes every value as JSON, ids and types too. */
import { type Dialect, roleTable } from "../dialect.ts";
import { label } from "../payload/data.ts";

const TYPES = roleTable({
  model: ["LLM", "CHAT_MODEL"],
  tool: ["TOOL"],
  agent: ["AGENT"],
  none: ["RETRIEVER", "EMBEDDING", "RERANKER", "GUARDRAIL", "EVALUATOR", "MEMORY"],
});
const INPUTS = "mlflow.spanInputs";
const OUTPUTS = "mlflow.spanOutputs";
const CHUNK = "mlflow.chunk.value";

export const mlflow: Dialect = {
  captureHint: "MLflow: remove the span processors that mask outputs",
  keys: ["mlflow.span*", CHUNK],
  role: ({ attributes }) => TYPES.get(label(attributes.get("mlflow.spanType"))?.toUpperCase()) ?? "step",
  answers: { [OUTPUTS]: "json" },
  prompts: [INPUTS],
  tool: { arguments: [INPUTS], result: [OUTPUTS] },
  context: { user: ["mlflow.trace.user"], conversation: ["mlflow.trace.session"], model: ["mlflow.llm.model"] },
  // The last three have no prefix: a request parameter, and the keys of LangChain's `new_token` events.
  content: [CHUNK, "mlflow.chat.messages", "instructions", "token", "chunk"],
  read(inspection) {
    if (inspection.role !== "model" || inspection.attributes.has(OUTPUTS)) return;
    const chunks: unknown[] = [];
    for (const { carrier } of inspection.events()) {
      const { value, gap } = inspection.decoder.decode(carrier.attributes.get(CHUNK));
      inspection.damage ??= gap;
      if (value !== undefined) chunks.push(value);
    }
    if (chunks.length === 0) return;
    const isText = chunks.every((chunk) => typeof chunk === "string");
    inspection.answer(isText ? chunks.join("") : chunks, "events", isText ? "text" : "messages");
  },
};
