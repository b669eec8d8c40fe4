import { isObject } from "../../text/json.ts";
import type { Dialect } from "../dialect.ts";
import type { Inspection } from "../inspection.ts";
import { verdict } from "../payload/approvals.ts";
import { at, label, listOf } from "../payload/data.ts";
import { callNamedBy } from "./otel-events.ts";

const HISTORIES = ["pydantic_ai.all_messages", "all_messages_events"];
const APPROVER = "pydantic_ai.approval.answered_by";
const RESULT = "final_result";

export const pydanticAi: Dialect = {
  captureHint: "Pydantic AI: pass InstrumentationSettings(include_content=True)",
  keys: ["pydantic_ai.*", "all_messages_events", "model_request_parameters", RESULT, "tool_arguments", "tool_response"],
  confirms: ({ attributes }) =>
    [...attributes.keys()].some((key) =>
      /^(?:pydantic_ai\.|gen_ai\.|logfire\.|all_messages_events|agent_name)/.test(key),
    ),
  role: ({ attributes }) => ([RESULT, ...HISTORIES].some((key) => attributes.has(key)) ? "agent" : undefined),
  prompts: HISTORIES,
  tool: { arguments: ["tool_arguments"], result: ["tool_response"] },
  context: { agent: ["agent_name"], model: ["model_name"] },
  // The request parameters hold the instructions.
  content: [RESULT, "model_request_parameters", "pydantic_ai.tool.deferral.metadata"],
  read(inspection) {
    const { attributes } = inspection;
    if (inspection.role === "agent") readRun(inspection);
    const deferral = attributes.get("pydantic_ai.tool.deferral.name");
    if (deferral !== undefined) inspection.tool.outcome = "paused";
    if (deferral === "ApprovalRequired")
      inspection.decide({ decision: "held" }, "attributes/pydantic_ai.tool.deferral.name");
    for (const { carrier, name, place } of inspection.events()) {
      const decision =
        name === "pydantic_ai.approval.decision" && verdict(carrier.attributes.get("pydantic_ai.approval.approved"));
      const approver = label(carrier.attributes.get(APPROVER) ?? attributes.get(APPROVER));
      if (decision) inspection.decide({ decision, approver, ...callNamedBy(carrier.attributes) }, `${place}attributes`);
    }
  },
};

function readRun(inspection: Inspection): void {
  const { attributes, decoder } = inspection;
  const from = Number(label(attributes.get("pydantic_ai.new_message_index")));
  for (const key of HISTORIES)
    inspection.answer(attributes.get(key), `attributes/${key}`, "json", { role: "step", from });
  const result = attributes.get(RESULT);
  const { value, rest } = decoder.decode(result, false);
  const source = `attributes/${RESULT}`;
  const deferred = ["approvals", "calls"].map((key) => at(value, key));
  if (Array.isArray(deferred[1]) && at(deferred.flat().find(isObject), "tool_name")) {
    for (const call of listOf(deferred[0]).filter(isObject)) {
      inspection.decide({ decision: "held", tool: label(call.tool_name), callId: label(call.tool_call_id) }, source);
    }
    for (const call of deferred.flat().filter(isObject)) {
      inspection.call(
        { tool: label(call.tool_name), callId: label(call.tool_call_id), arguments: call.args },
        source,
        true,
      );
    }
  } else if (typeof value !== "object" || rest !== undefined || !inspection.outputs.some(({ text }) => text)) {
    // A structured result is the model's last message written out again, and would not match its digest.
    inspection.answer(result, source, "text");
  }
}
