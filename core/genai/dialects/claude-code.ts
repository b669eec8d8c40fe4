import { type Dialect, roleTable } from "../dialect.ts";

import { flag, label } from "../payload/data.ts";
import { readTypedPrompt, reportedOutcome } from "./coding-agents.ts";

const PREFIX = "claude_code.";
const ROLES = roleTable({
  model: ["assistant_response", "api_response_body", "api_request", "llm_request"],
  tool: ["tool_result", "tool"],
  prompt: ["user_prompt", "interaction"],
});
const TELLING_NAMES = new Set<unknown>([
  "assistant_response",
  "api_response_body",
  "api_request_body",
  "tool_decision",
]);
const DECISIONS = new Map<unknown, "approved" | "denied">([
  ["accept", "approved"],
  ["reject", "denied"],
]);

export const claudeCode: Dialect = {
  captureHint: "Claude Code: set OTEL_LOG_ASSISTANT_RESPONSES=1 and OTEL_LOG_TOOL_DETAILS=1",
  keys: ["span.type", "tool_use_id", "tool_name", "user_prompt"],
  confirms: ({ name }, event) => (event || name).startsWith(PREFIX),
  events: [`${PREFIX}*`],
  // The prefix is only in the body, which a pipeline may have replaced.
  eventOf({ attributes, resource, name }) {
    const event = label(attributes.get("event.name")) ?? name;
    const isOurs =
      TELLING_NAMES.has(event) ||
      attributes.has("tool_use_id") ||
      resource.attributes.string("service.name")?.startsWith("claude-code");
    return event && isOurs && attributes.has("session.id") ? PREFIX + event : undefined;
  },
  role: ({ name }, event) => ROLES.get((event || name).slice(PREFIX.length)) ?? "none",
  answers: { response: "text", "response.model_output": "text", body: "messages" },
  tool: { name: ["tool_name"], callId: ["tool_use_id"], arguments: ["tool_input", "tool_parameters", "full_command"] },
  context: { user: ["user.account_uuid", "user.email"], response: ["request_id"], model: ["model"] },
  content: [
    "prompt",
    "user_prompt",
    "new_context",
    "system_prompt_preview",
    "bash_command",
    "file_path",
    "content",
    "output",
    "diff",
  ],
  read(inspection) {
    const { attributes, event, record, role, tool } = inspection;
    if (role === "prompt") readTypedPrompt(inspection, attributes.has("prompt") ? "prompt" : "user_prompt");
    if (flag(attributes.get("body_truncated")) || flag(attributes.get("response_truncated")))
      inspection.damage = "truncated";
    if (attributes.has("body_ref") && role === "model")
      inspection.absence = { source: "attributes/body_ref", gap: "content_by_reference" };
    // The span also covers the wait for permission, so only the log record shows that the tool ran.
    if (role === "tool") tool.outcome = event ? reportedOutcome(inspection) : "unknown";
    const decision = DECISIONS.get(attributes.get("decision") ?? attributes.get("decision_type"));
    if (!decision) return;
    const source = inspection.label("source", "decision_source");
    const by = source?.startsWith("user")
      ? "person"
      : source === "config" || source === "hook"
        ? "automatic"
        : "unknown";
    const callId = inspection.label("tool_use_id", "gen_ai.tool.call.id");
    if (callId || record.kind === "log")
      inspection.decide({ decision, by, callId, tool: inspection.label("tool_name") }, "attributes/decision");
  },
};
