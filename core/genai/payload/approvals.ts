/** How frameworks write a hold, a yes or a no into messages. */
import { isObject } from "../../text/json.ts";
import { at, type Data, flag, label, listOf, member } from "./data.ts";
import type { Decision, Message } from "./message.ts";

/** An app can replace these with its own words, and then nothing shows. */
const DEFAULT_RESULTS = new Map<unknown, Decision["decision"]>([
  ["The tool call was denied.", "denied"],
  ["Tool execution was not approved.", "denied"],
  ["Tool execution denied.", "denied"],
  ["Tool call execution denied.", "denied"],
  ["Error: Tool call invocation was rejected by user.", "denied"],
  ["This tool call is rejected.", "denied"],
  ["This tool call requires confirmation, please approve or reject.", "held"],
]);
const REFUSAL_OPENING = /^(?:CONFIRMATION_FAILED:|User rejected the tool call for )/;
const RESULT_KEYS = ["response", "result", "output", "content", "error", "text", "value"];
const DEEPEST_RESULT = 5;

/** The hold or the no that a framework put in the place of a tool's result. */
export function decisionInResult(result: unknown, depth = 0): Decision["decision"] | undefined {
  if (typeof result === "string") return REFUSAL_OPENING.test(result) ? "denied" : DEFAULT_RESULTS.get(result);
  const [only, second] = listOf(result);
  if (!isObject(only) || second !== undefined || depth > DEEPEST_RESULT) return undefined;
  const isRefusal =
    only.denied === true ||
    only.type === "execution-denied" ||
    at(only, "additional_kwargs", "lc_data", "decision") === "reject";
  return isRefusal ? "denied" : decisionInResult(member(only, RESULT_KEYS), depth + 1);
}

export function verdict(isApproved: unknown): Decision["decision"] | undefined {
  const yes = flag(isApproved);
  return yes === undefined ? undefined : yes ? "approved" : "denied";
}

/** A part that asks for approval, or gives the answer. */
export function readApprovalPart(part: Data, isRequest: boolean, message: Message): void {
  const decision = isRequest ? "held" : verdict(part.approved ?? part.approve);
  if (!decision) return;
  const call = member(part, ["function_call", "toolCall", "tool_call"]);
  const named = isObject(call) ? call : part;
  message.decisions.push({
    decision,
    by: (part.isAutomatic ?? part.is_automatic) === true ? "automatic" : undefined,
    approvalId: label(member(part, ["approval_id", "approvalId", "approval_request_id", "id"])),
    callId: label(member(named, ["tool_call_id", "toolCallId", "call_id"])),
    tool: label(named.name ?? named.toolName),
  });
}

/** Google ADK asks by a call to this function, and the answer is that function's result. */
export const CONFIRMATION_TOOL = "adk_request_confirmation";

export function confirmationRequest(approvalId: string | undefined, request: unknown): Decision {
  const call = at(request, "originalFunctionCall");
  return { decision: "held", approvalId, callId: label(at(call, "id")), tool: label(at(call, "name")) };
}

/** Every decision in a conversation. An answer takes the call that its request names. */
export function decisionsIn(messages: readonly Message[]): Decision[] {
  const requests = new Map<string | undefined, Decision>();
  const decisions: Decision[] = [];
  for (const message of messages) {
    for (const { callId, holder } of message.results) {
      const isConfirmation = holder.name === CONFIRMATION_TOOL;
      const decision = isConfirmation ? verdict(at(holder, "response", "confirmed")) : decisionInResult(holder);
      const tool = label(holder.name ?? holder.toolName);
      if (decision && isConfirmation) add({ decision, approvalId: callId });
      else if (decision && (callId ?? tool)) add({ decision, callId, tool });
    }
    message.decisions.forEach(add);
  }
  return decisions;

  function add(found: Decision): void {
    const request = requests.get(found.approvalId);
    if (found.decision === "held" && found.approvalId) requests.set(found.approvalId, found);
    const callId = found.callId ?? request?.callId;
    decisions.push({ ...found, callId, tool: found.tool ?? request?.tool, by: found.by ?? request?.by });
  }
}
