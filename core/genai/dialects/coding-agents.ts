/** What the log events of Claude Code, Codex and Gemini CLI have in common. */
import type { Inspection } from "../inspection.ts";
import type { ExecutionOutcome } from "../observation.ts";
import { flag } from "../payload/data.ts";

/** The user's own words, which are text even if they look like messages. */
export function readTypedPrompt(inspection: Inspection, key = "prompt"): void {
  if (!inspection.wants("user_turn")) return;
  inspection.prompt({ role: "user", content: inspection.attributes.string(key) }, `attributes/${key}`);
}

export function reportedOutcome({ attributes }: Inspection): ExecutionOutcome {
  return flag(attributes.get("success")) === false ? "failed" : "executed";
}
