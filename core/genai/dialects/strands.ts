/** Strands writes the OpenTelemetry events. Its agent span prints the run's result, which is not quite the answer. */
import type { Dialect } from "../dialect.ts";
import type { Inspection } from "../inspection.ts";
import { at, label, listOf } from "../payload/data.ts";

const INTERRUPTS = /^\[(?:\{'id': |Interrupt\(id=)'v1:/;

export const strands: Dialect = {
  captureHint: "Strands: remove gen_ai_unredacted_attributes from OTEL_SEMCONV_STABILITY_OPT_IN",
  keys: ["gen_ai.system", "gen_ai.provider.name", "gen_ai.event.start_time"],
  confirms: ({ attributes }) =>
    attributes.has("gen_ai.event.start_time") ||
    (attributes.get("gen_ai.system") ?? attributes.get("gen_ai.provider.name")) === "strands-agents",
  read(inspection) {
    if (inspection.role === "agent") inspection.restore = (text, source) => answerInResult(inspection, text, source);
  },
};

/** A printed result is the answer and a newline, or else the interrupts that stopped the run. */
export function answerInResult(inspection: Inspection, text: string, source: string): string | undefined {
  if (!INTERRUPTS.test(text)) return text.endsWith("\n") ? text.slice(0, -1) : text;
  for (const interrupt of listOf(inspection.decoder.decode(text).value)) {
    const approvalId = label(at(interrupt, "id"));
    inspection.decide({ decision: "held", approvalId, callId: approvalId?.split(":")[2] }, source);
  }
  return undefined;
}
