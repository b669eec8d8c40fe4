/** LangGraph holds a call by raising an interrupt, which every bridge records as an exception. */
import type { Carrier } from "../../otlp/view.ts";
import type { Dialect } from "../dialect.ts";
import { at, label, listOf } from "../payload/data.ts";

export function isInterrupt({ attributes }: Carrier): boolean {
  return /(?:Graph|Node)Interrupt$/.test(label(attributes.get("exception.type")) ?? "");
}

export const langGraph: Dialect = {
  keys: ["exception.type"],
  confirms(record) {
    for (const event of record.events()) if (isInterrupt(event)) return true;
    return false;
  },
  read(inspection) {
    if (!inspection.wants("human_decision") && !inspection.wants("tool_execution")) return;
    for (const { carrier, place } of inspection.events()) {
      if (!isInterrupt(carrier)) continue;
      const source = `${place}attributes/exception.message`;
      if (inspection.role === "tool") inspection.decide({ decision: "held" }, source);
      for (const interrupt of listOf(inspection.decoder.decode(carrier.attributes.get("exception.message")).value)) {
        const approvalId = label(at(interrupt, "id"));
        for (const [position, request] of listOf(at(interrupt, "value", "action_requests")).entries()) {
          inspection.decide({ decision: "held", tool: label(at(request, "name")), approvalId, position }, source);
        }
      }
    }
  },
};
