import { type Dialect, roleTable } from "../dialect.ts";
import type { Inspection } from "../inspection.ts";
import { flag } from "../payload/data.ts";
import { readTypedPrompt, reportedOutcome } from "./coding-agents.ts";

const ROLES = roleTable({
  model: ["codex.agent_response"],
  tool: ["codex.tool_result"],
  prompt: ["codex.user_prompt"],
});
/** Some pipelines put a source location in place of the name. Then these keys tell the event. */
const EVENTS_BY_KEYS: readonly (readonly [string, readonly string[]])[] = [
  ["codex.tool_decision", ["call_id", "decision"]],
  ["codex.tool_result", ["call_id", "tool_name", "success"]],
  ["codex.user_prompt", ["prompt_length"]],
  ["codex.agent_response", ["response", "app.version"]],
];
const REFUSAL_OUTPUT = /^(?:exec command |patch )?(?:rejected|aborted) by user/;

export const codex: Dialect = {
  captureHint: "Codex: set log_agent_responses = true under [otel]",
  events: ["codex.*"],
  eventOf: ({ attributes }) =>
    attributes.has("conversation.id")
      ? EVENTS_BY_KEYS.find(([, keys]) => keys.every((key) => attributes.has(key)))?.[0]
      : undefined,
  role({ attributes }, event) {
    const isResponse = event === "codex.sse_event" && attributes.get("event.kind") === "response.completed";
    return event ? (ROLES.get(event) ?? (isResponse ? "model" : "none")) : undefined;
  },
  answers: { response: "text" },
  tool: { name: ["tool_name"], callId: ["call_id"], arguments: ["arguments"], result: ["output"] },
  context: { user: ["user.account_id", "user.email"], conversation: ["conversation.id"], model: ["model"] },
  content: ["prompt"],
  read(inspection) {
    const { attributes, role, event } = inspection;
    if (role === "prompt") readTypedPrompt(inspection);
    if (flag(attributes.get("response_truncated"))) inspection.damage = "truncated";
    if (event === "codex.tool_decision") readDecision(inspection);
    if (role !== "tool") return;
    const outcome = reportedOutcome(inspection);
    inspection.tool.outcome =
      outcome === "failed" && REFUSAL_OUTPUT.test(inspection.label("output") ?? "") ? "denied" : outcome;
  },
};

function readDecision(inspection: Inspection): void {
  const word = inspection.label("decision")?.toLowerCase();
  if (!word) return;
  const source = inspection.label("source")?.toLowerCase();
  inspection.decide(
    {
      decision: word.startsWith("approved") ? "approved" : "denied",
      by: source === "user" ? "person" : /^(?:config|automat)/.test(source ?? "") ? "automatic" : "unknown",
      tool: inspection.label("tool_name"),
      callId: inspection.label("call_id"),
    },
    "attributes/decision",
  );
}
