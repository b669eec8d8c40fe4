/** The OpenTelemetry GenAI conventions on attributes, and the keys that libraries add in their namespace. */
import type { Attributes } from "../../otlp/value.ts";
import { type Dialect, type Role, roleTable } from "../dialect.ts";
import { label } from "../payload/data.ts";

const OPERATIONS = roleTable({
  tool: ["execute_tool", "tool_call"],
  agent: ["invoke_agent", "invoke_workflow", "agent", "workflow"],
  step: [
    ...["agent_step", "execute_task", "execute_event_loop_cycle", "chain", "task", "plan", "agent_call", "unknown"],
    ...["invoke_graph", "invoke_swarm", "framework"],
  ],
  prompt: ["user_prompt"],
  none: [
    ...["embeddings", "embedding", "aembedding", "embed", "rerank", "arerank", "retrieval", "retrieve", "vectordb"],
    ...["create_agent", "agent_handoff", "handoff", "guardrail_check", "apply_guardrail", "run_guardrail", "evaluate"],
    ...["search_memory", "create_memory", "update_memory", "delete_memory", "system_prompt", "schedule_tool_calls"],
    ...["moderation", "amoderation", "image", "image_generation", "aimage_generation", "speech", "aspeech"],
  ],
});

/** An operation that is not listed may be anyone's word for a model call. */
export function roleOfOperation(attributes: Attributes, key = "gen_ai.operation.name"): Role | undefined {
  const operation = label(attributes.get(key));
  return operation === undefined ? undefined : (OPERATIONS.get(operation.toLowerCase()) ?? "model");
}

const CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const ANSWER_KEYS = ["gen_ai.output.messages", "gen_ai.completion", "gen_ai.output"];

export const otel: Dialect = {
  captureHint: `OpenTelemetry GenAI instrumentation: set ${CAPTURE}=SPAN_ONLY (true for JavaScript and older releases, which send content as logs)`,
  captureHintsByScope: [
    [
      /^com\.anthropic\.sdk/,
      "Anthropic SDK: set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content, and stream with messages.stream()",
    ],
    [/^agent_framework|Microsoft\.(?:Agents|Extensions)\.AI/, "Agent Framework: set ENABLE_SENSITIVE_DATA=true"],
    [
      /^semantic_kernel|SemanticKernel/,
      "Semantic Kernel: set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true",
    ],
    [/^(?:gen_ai|ai)$/, "Vercel AI SDK: leave recordOutputs on"],
    [/^openlit/, "OpenLIT: pass capture_message_content=True"],
    [
      /^@traceloop|^opentelemetry\.instrumentation\.(?:openai\.v1|anthropic|langchain)$/,
      "OpenLLMetry: unset TRACELOOP_TRACE_CONTENT, or set it to true",
    ],
  ],
  keys: ["gen_ai.*", "mcp.method.name"],
  role({ attributes }) {
    const method = attributes.get("mcp.method.name");
    return (
      roleOfOperation(attributes) ?? (method === undefined ? undefined : method === "tools/call" ? "tool" : "none")
    );
  },
  answers: { "gen_ai.output.messages": "messages", "gen_ai.completion": "either", "gen_ai.output": "either" },
  prompts: ["gen_ai.input.messages", "gen_ai.prompt"],
  tool: {
    name: ["gen_ai.tool.name", "mcp.tool.name"],
    callId: ["gen_ai.tool.call.id", "gen_ai.tool.call_id"],
    arguments: [
      ...["gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input"],
      ...["mcp.tool.arguments", "mcp.request.argument", "gen_ai.input.messages", "gen_ai.prompt"],
    ],
    result: [
      ...["gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output", "mcp.tool.result"],
      ...["mcp.response.value", ...ANSWER_KEYS],
    ],
  },
  context: { user: ["gen_ai.user", "gen_ai.request.user", "llm.user"], conversation: ["gen_ai.session.id"] },
  content: [
    ...["gen_ai.system_instructions", "gen_ai.request.instructions", "gen_ai.agent.instructions", "system_prompt"],
    ...["gen_ai.input.messages.*", "gen_ai.output.messages.*", "gen_ai.input", "gen_ai.content.*"],
    ...["gen_ai.retrieval.query*", "gen_ai.retrieval.documents*", "gen_ai.memory.query*", "gen_ai.memory.records"],
    ...["gen_ai.*.input", "gen_ai.*.output", "gen_ai.*.content", "gen_ai.*.text", "gen_ai.*.content.*.value"],
    ...["gen_ai.evaluation.explanation", "gen_ai.prompt.variable.*", "mcp.request.argument.*"],
    ...["gen_ai.request.messages", "gen_ai.response.tool_calls", "instructions", "gen_ai.tool.definitions"],
  ],
  read(inspection) {
    const { attributes } = inspection;
    if (attributes.has("anthropic.content.truncated") && attributes.get("anthropic.content.truncated") !== false) {
      inspection.damage = "truncated";
    }
    if (attributes.has("gen_ai.output.messages_ref")) {
      inspection.absence = { source: "attributes/gen_ai.output.messages_ref", gap: "content_by_reference" };
    }
  },
};
