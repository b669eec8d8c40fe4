/** LangSmith keeps a run's input and output in `gen_ai.prompt` and `gen_ai.completion`, whatever the run is. */
import { type Dialect, roleTable } from "../dialect.ts";
import { label } from "../payload/data.ts";

const KINDS = roleTable({
  model: ["llm"],
  tool: ["tool"],
  step: ["chain", "parser"],
  none: ["retriever", "embedding", "prompt"],
});

export const langSmith: Dialect = {
  captureHint: "LangSmith: unset LANGSMITH_HIDE_OUTPUTS",
  keys: ["langsmith.*"],
  role: ({ attributes }) => KINDS.get(label(attributes.get("langsmith.span.kind"))?.toLowerCase()),
  tool: {
    name: ["gen_ai.tool.name", "langsmith.trace.name"],
    callId: ["gen_ai.tool.call.id", "langsmith.metadata.lc_tool_call_id"],
  },
  context: {
    user: ["langsmith.metadata.user_id"],
    conversation: ["thread_id", "session_id", "conversation_id"].map((name) => `langsmith.metadata.${name}`),
    agent: ["langsmith.metadata.lc_agent_name"],
  },
};
