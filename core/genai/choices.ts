import type { RecordView } from "../otlp/view.ts";

/** How many answers a model call says it got, and at least one. */
export function declaredChoices({ attributes }: RecordView): number {
  const reasons = attributes.get("gen_ai.response.finish_reasons");
  const asked = attributes.get("gen_ai.request.choice.count");
  return Math.max(1, typeof asked === "number" ? asked : 1, Array.isArray(reasons) ? reasons.length : 1);
}
