/** Gemini CLI's log events. Its spans use the OpenTelemetry keys. */
import { type Dialect, roleTable } from "../dialect.ts";
import type { Decision } from "../payload/message.ts";
import { readTypedPrompt, reportedOutcome } from "./coding-agents.ts";

const ROLES = roleTable({
  model: ["gemini_cli.api_response"],
  tool: ["gemini_cli.tool_call"],
  prompt: ["gemini_cli.user_prompt"],
});
/** `accept` is also logged for a call that a policy allowed, and `auto_accept` is a person's "always allow". */
const DECISIONS = new Map<unknown, Decision>([
  ["accept", { decision: "approved" }],
  ["auto_accept", { decision: "approved", by: "person" }],
  ["modify", { decision: "approved", by: "person" }],
  ["reject", { decision: "denied" }],
]);

export const geminiCli: Dialect = {
  captureHint: "Gemini CLI: set telemetry.logPrompts to true",
  events: ["gemini_cli.*"],
  role: (_, event) => (event ? (ROLES.get(event) ?? "none") : undefined),
  answers: { response_text: "either" },
  tool: { name: ["function_name"], arguments: ["function_args"] },
  context: { user: ["user.email", "installation.id"], model: ["model"] },
  content: ["prompt", "request_text"],
  read(inspection) {
    if (inspection.role === "prompt") readTypedPrompt(inspection);
    if (inspection.role !== "tool") return;
    const decision = DECISIONS.get(inspection.attributes.get("decision"));
    if (decision) inspection.decide(decision, "attributes/decision");
    const outcome = reportedOutcome(inspection);
    inspection.tool.outcome = outcome === "failed" && decision?.decision === "denied" ? "denied" : outcome;
  },
};
