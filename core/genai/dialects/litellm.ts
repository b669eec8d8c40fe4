/** LiteLLM writes the OpenTelemetry keys, and on a child span the provider's own request and response. */
import type { Dialect } from "../dialect.ts";

const RAW_ANSWERS = ["choices", "content", "candidates", "output"].map((field) => `llm.*.${field}`);
const RAW_PROMPTS = ["messages", "contents", "input", "prompt", "system", "instructions", "system_instruction"];

export const liteLlm: Dialect = {
  captureHint:
    "LiteLLM: unset turn_off_message_logging, and set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY",
  keys: [
    "litellm.*",
    "llm.*.messages",
    "llm.*.contents",
    "llm.*.extra_body",
    "llm.*.choices",
    "llm.*.stringified_raw_response",
  ],

  context: {
    user: ["metadata.user_api_key_end_user_id", "metadata.user_api_key_user_id"],
    response: ["llm.*.id"],
  },
  content: [...RAW_ANSWERS, ...RAW_PROMPTS.map((field) => `llm.*.${field}`), "llm.*.stringified_raw_response"],
  read(inspection) {
    const { attributes } = inspection;
    for (const key of attributes.keys()) {
      const field = /^llm\.\w+\.(choices|content|candidates|output)$/.exec(key)?.[1];
      if (field) inspection.answer(attributes.get(key), `attributes/llm.*.${field}`, "messages", { role: "model" });
    }
  },
};
