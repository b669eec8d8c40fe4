import type { Dialect } from "../dialect.ts";

export const liveKit: Dialect = {
  keys: ["lk.response.*", "lk.chat_ctx", "lk.function_tool.*", "lk.user_input", "lk.user_transcript"],
  role: ({ attributes }) =>
    attributes.has("lk.function_tool.name") || attributes.has("lk.function_tool.output") ? "tool" : "agent",
  answers: { "lk.response.text": "text" },
  prompts: ["lk.user_input"],
  tool: {
    name: ["lk.function_tool.name"],
    callId: ["lk.function_tool.id"],
    arguments: ["lk.function_tool.arguments"],
    result: ["lk.function_tool.output"],
  },
  content: ["lk.chat_ctx", "lk.instructions", "lk.user_transcript", "lk.response.function_calls"],
};
