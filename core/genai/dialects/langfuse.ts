import { type Dialect, roleTable } from "../dialect.ts";
import { label } from "../payload/data.ts";

const TYPES = roleTable({
  model: ["generation"],
  tool: ["tool"],
  agent: ["agent"],
  none: ["retriever", "guardrail", "evaluator", "embedding"],
});
const INPUT = "langfuse.observation.input";
const OUTPUT = "langfuse.observation.output";

export const langfuse: Dialect = {
  captureHint: "Langfuse: unset LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED, and check the mask function",
  keys: ["langfuse.observation.*", "langfuse.trace.input", "langfuse.trace.output"],
  role({ attributes }) {
    const role = TYPES.get(label(attributes.get("langfuse.observation.type"))?.toLowerCase());
    if (role || attributes.has("gen_ai.operation.name")) return role;
    return attributes.has("langfuse.observation.model.name") || attributes.has("gen_ai.request.model")
      ? "model"
      : "step";
  },
  answers: { [OUTPUT]: "either" },
  prompts: [INPUT, "langfuse.trace.input"],
  tool: { arguments: [INPUT], result: [OUTPUT] },
  context: {
    user: ["langfuse.user.id"],
    conversation: ["langfuse.session.id"],
    model: ["langfuse.observation.model.name"],
  },
  content: ["langfuse.trace.output"],
  read(inspection) {
    // Any span can set the output of the whole trace.
    const role = inspection.role === "model" ? "model" : "agent";
    inspection.answer(
      inspection.attributes.get("langfuse.trace.output"),
      "attributes/langfuse.trace.output",
      "either",
      { role },
    );
  },
};
