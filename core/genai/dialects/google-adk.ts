/** Google ADK. Its second schema writes the OpenTelemetry conventions, and keeps only the ids from here. */
import type { Dialect } from "../dialect.ts";

const REQUEST = "gcp.vertex.agent.llm_request";
const RESPONSE = "gcp.vertex.agent.llm_response";
const ARGUMENTS = "gcp.vertex.agent.tool_call_args";
const RESULT = "gcp.vertex.agent.tool_response";

export const googleAdk: Dialect = {
  captureHint:
    "Google ADK: set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (schema 1: ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true)",
  keys: ["gcp.vertex.agent.*"],
  role({ attributes }) {
    if (attributes.has(ARGUMENTS) || attributes.has(RESULT)) return "tool";
    return attributes.has(RESPONSE) && !attributes.has("gen_ai.operation.name") ? "model" : undefined;
  },
  answers: { [RESPONSE]: "messages" },
  prompts: [REQUEST],
  tool: { arguments: [ARGUMENTS], result: [RESULT] },
  // The event id joins `generate_content`, which holds no text, to the `call_llm` span around it.
  context: { conversation: ["gcp.vertex.agent.session_id"], response: ["gcp.vertex.agent.event_id"] },
  content: ["gcp.vertex.agent.data"],
  read(inspection) {
    const { attributes, tool, role } = inspection;
    if (role !== "tool") return;
    tool.isSummary = inspection.label("gen_ai.tool.name") === "(merged tools)";
    // With capture off both are `{}`, and a held call looks like one that ran.
    if (attributes.get(ARGUMENTS) === "{}" && attributes.get(RESULT) === "{}") {
      tool.arguments = "<elided>";
      tool.outcome = "unknown";
    }
  },
};
