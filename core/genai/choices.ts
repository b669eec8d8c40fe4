import type { RecordView } from "../otlp/view.ts";

export const CHOICE_COUNT_KEY = "gen_ai.request.choice.count";

export function choicesAskedFor({ attributes }: RecordView): number {
  const count = attributes.get(CHOICE_COUNT_KEY);
  return typeof count === "number" && count > 1 ? count : 1;
}

/** How many answers a model call says it got, and at least one. */
export function declaredChoices(record: RecordView): number {
  const reasons = record.attributes.get("gen_ai.response.finish_reasons");
  return Math.max(choicesAskedFor(record), Array.isArray(reasons) ? reasons.length : 1);
}
