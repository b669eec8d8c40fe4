/** The parts of a message: text, reasoning, media, tool calls, tool results and approvals. */
import { isObject } from "../../text/json.ts";
import { CONFIRMATION_TOOL, confirmationRequest, readApprovalPart } from "./approvals.ts";
import { at, type Data, label, listOf, member } from "./data.ts";
import { bytesAsText, type Decoder } from "./decoder.ts";
import type { Message } from "./message.ts";

type PartKind = "text" | "call" | "result" | "request" | "answer" | "silent";

/** Matched in order against a type in lower case, without separators. */
const KINDS: readonly (readonly [PartKind, RegExp])[] = [
  ["text", /^(?:(?:input|output)?text(?:content|delta|part)?|refusal)$/],
  ["request", /approvalrequest(?:content)?$/],
  ["answer", /approvalresponse(?:content)?$/],
  ["result", /(?:result|response|calloutput|toolreturn)(?:content)?$|^retryprompt$/],
  ["call", /(?:call|tooluse)(?:content|chunk)?$|^function$|^custom$/],
  ["silent", /reason|think|thought|summary|compaction|image|audio|video|document|file|source|citation/],
  ["silent", /^(?:blob|binary|uri|url|data|media|usage|step(?:start|finish)|mcplisttools|itemreference|toolerror)$/],
];
const LONGEST_TYPE = 64;

/** Gemini and Bedrock name a part by its one key. */
const BLOCKS: readonly (readonly [PartKind, readonly string[]])[] = [
  ["call", ["toolUse", "toolRequest", "function_call", "functionCall", "executable_code", "executableCode"]],
  [
    "result",
    [
      "toolResult",
      "toolResponse",
      "function_response",
      "functionResponse",
      "code_execution_result",
      "codeExecutionResult",
    ],
  ],
  [
    "silent",
    ["reasoningContent", "reasoning", "thinking", "inline_data", "inlineData", "file_data", "fileData", "cachePoint"],
  ],
  ["silent", ["image", "document", "video", "guardContent", "media", "interruptResponse"]],
];
const SIGNATURE_KEYS = ["thought_signature", "thoughtSignature"];
const ARGUMENT_KEYS = ["arguments", "args", "input", "tool.args", "action", "operation", "server_tool_call", "code"];
const RESULT_KEYS = ["response", "result", "tool_use_id"];
/** A provider's SDK writes the id first and the type last, where a cut takes it. */
const TYPES_BY_ID = [
  ["rs_", "reasoning"],
  ["toolu_", "tool_use"],
] as const;
const CALL_ID_KEYS = ["call_id", "tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "id", "ref"];
const PROVIDER_RUN = /^(?:server|mcp|builtin|web_search|file_search|code_interpreter)/;
/** OpenTelemetry's bridge for the OpenAI Agents SDK writes items that it does not know as text. */
const PRINTED_ITEM = /^Response(?:FunctionToolCall|ReasoningItem)\(/;
const PRINTED_TYPES = new Set<unknown>(["function_call", "reasoning"]);

function kindOfType(type: unknown): PartKind | undefined {
  if (type === "text") return "text";
  if (typeof type !== "string" || type.length > LONGEST_TYPE) return undefined;
  const bare = type.toLowerCase().replaceAll(/[_-]/g, "");
  return KINDS.find(([, pattern]) => pattern.test(bare))?.[0];
}

function typeOf(part: Data): unknown {
  const stated = part.type ?? part.part_kind;
  if (stated !== undefined && stated !== null) return stated;
  // Whole messages and other data have a `kind` too.
  if (part.kind === "text" || part.kind === "thinking") return part.kind;
  return TYPES_BY_ID.find(([prefix]) => label(part.id)?.startsWith(prefix))?.[1];
}

/** What a part is, and the object that holds its fields. */
function identify(part: Data): [PartKind, Data] | undefined {
  const type = typeOf(part);
  if (part.thought === true) return ["silent", part];
  if (type !== undefined) {
    const kind = kindOfType(type);
    return kind && [kind, part];
  }
  for (const [kind, keys] of BLOCKS) {
    const inner = keys.map((key) => part[key]).find(Boolean);
    if (!inner) continue;
    const fields = isObject(inner) ? inner : {};
    // Gemini leaves out the arguments of a call that has none.
    return [kind, kind === "call" && member(fields, ARGUMENT_KEYS) === undefined ? { ...fields, args: {} } : fields];
  }
  if (part.toolName ?? part["tool.name"] ?? part.toolCallId)
    return [(part.output ?? part.result) ? "result" : "call", part];
  if (typeof (part.text ?? part.content) === "string") return ["text", part];
  return member(part, SIGNATURE_KEYS) ? ["silent", part] : undefined;
}

/** Whether an object that stands outside any message is a part all the same. Other data has a `text` too. */
export function isPart(object: Data): boolean {
  const [kind] = identify(object) ?? [];
  if (kind === undefined || typeOf(object) !== undefined) return kind !== undefined;
  const filled = Object.keys(object).filter((key) => object[key] !== null && !SIGNATURE_KEYS.includes(key));
  if (kind === "text") return filled.length === 1 && filled[0] === "text";
  return kind !== "silent" || filled.length <= 1 || object.thought === true;
}

export function readPart(raw: unknown, message: Message, decoder: Decoder): void {
  const part = bytesAsText(raw);
  if (typeof part === "string") return void message.texts.push(part);
  if (part === null || part === undefined) return;
  const [kind, fields] = (isObject(part) && identify(part)) || [];
  if (!fields) readUnknown(part, message);
  else if (kind === "text") readText(fields, message, decoder);
  else if (kind === "call") readCall(fields, message);
  else if (kind === "result") readResult(fields, message);
  else if (kind !== "silent") {
    readApprovalPart(fields, kind === "request", message);
    if (fields.arguments !== undefined) readCall({ name: fields.name, arguments: fields.arguments }, message);
  }
}

/** Without its type, a tool's result is not scanned, and is not vouched for either. */
function readUnknown(part: unknown, message: Message): void {
  const isResult = isObject(part) && typeOf(part) === undefined && member(part, RESULT_KEYS) !== undefined;
  if (isResult) message.lacksText = true;
  else message.unread.push(part);
}

function readText(part: Data, message: Message, decoder: Decoder): void {
  const text = bytesAsText(part.content ?? part.text ?? part.refusal);
  if (text === undefined || text === null) message.lacksText = true;
  else if (typeof text !== "string") message.unread.push(text);
  else {
    const item = PRINTED_ITEM.test(text) ? decoder.decode(text) : undefined;
    if (item && !item.gap && PRINTED_TYPES.has(at(item.value, "type"))) readPart(item.value, message, decoder);
    else message.texts.push(text);
  }
}

function readCall(call: Data, message: Message): void {
  const inner = call.function ?? call.custom;
  const named = isObject(inner) ? inner : call;
  const tool = label(named.name ?? named.toolName ?? named.tool_name ?? named["tool.name"]);
  const callId = callIdOf(call);
  const written = member(named, ARGUMENT_KEYS);
  if (tool === CONFIRMATION_TOOL) return void message.decisions.push(confirmationRequest(callId, written));
  const type = label(call.type) ?? "";
  const isProviderRun = call.builtin === true || call.providerExecuted === true || PROVIDER_RUN.test(type);
  message.calls.push({
    tool: tool ?? (isProviderRun ? type : undefined),
    callId,
    arguments: written === undefined && isProviderRun ? (call.queries ?? {}) : withoutType(written, call),
    providerOutcome: isProviderRun ? (call.error ? "failed" : "executed") : undefined,
    approvalId: label(call.approval_request_id),
  });
}

/** The details of a server tool call repeat its type beside the arguments. */
function withoutType(written: unknown, call: Data): unknown {
  if (written !== call.server_tool_call || !isObject(written)) return written;
  return written.arguments ?? Object.fromEntries(Object.entries(written).filter(([key]) => key !== "type"));
}

export function readCalls(calls: unknown, message: Message, decoder: Decoder): void {
  const { value, gap } = typeof calls === "string" ? decoder.decode(calls) : { value: calls, gap: undefined };
  if (gap) message.lacksText = true;
  for (const call of listOf(value)) {
    if (isObject(call)) readCall(call, message);
    else message.unread.push(call);
  }
}

export function readResult(holder: Data, message: Message): void {
  message.results.push({ callId: callIdOf(holder), holder });
}

function callIdOf(object: Data): string | undefined {
  return label(CALL_ID_KEYS.map((key) => object[key]).find(Boolean));
}
