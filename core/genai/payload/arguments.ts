/** Tool arguments, read so that one call gives the same text wherever it is recorded. */
import { isObject } from "../../text/json.ts";
import type { Gap } from "../observation.ts";
import { messagesIn, PROMPT_SIDE } from "./conversation.ts";
import { at, type Data, label, member, stringsIn } from "./data.ts";
import type { Decoder, Payload } from "./decoder.ts";
import { isPlaceholder } from "./signs.ts";

export interface Arguments {
  value?: unknown;
  text?: string;
  gap?: Gap;
}

const NO_ARGUMENTS = [null, "", "None", "null"] as readonly unknown[];

export function readArguments(payload: Payload, decoder: Decoder): Arguments {
  if (payload.rest !== undefined) {
    // Free text may open with a bracket. Only what opens like an object was meant as JSON.
    if (!payload.isPastBounds && !/^\s*(?:\[\s*)?\{/.test(payload.text!))
      return readArguments({ value: payload.text, isParsed: false }, decoder);
    return { text: [...stringsIn(payload.value), payload.rest].join("\n"), gap: payload.gap };
  }
  const value = payload.isGlued ? unglue(payload.value as unknown[]) : payload.value;
  if (value === undefined) return { gap: payload.gap ?? "content_not_captured" };
  if (isPlaceholder(value)) return { gap: "content_redacted" };
  if (NO_ARGUMENTS.includes(value)) return { value: {}, text: "", gap: payload.gap };
  const strings = isObject(value) ? inOrderOfText(value) : stringsIn(value);
  let { gap } = payload;
  for (const text of strings) gap ??= decoder.gapIn(text, payload.isParsed);
  return { value, text: strings.join("\n"), gap };
}

/** A tool span may hold by position what the model passed by name, so names cannot give the order. */
function inOrderOfText(members: Data): string[] {
  return Object.values(members)
    .map((value) => stringsIn(value))
    .map((strings) => ({ strings, text: strings.join("\n") }))
    .toSorted((a, b) => Number(a.text > b.text) - Number(a.text < b.text))
    .flatMap(({ strings }) => strings);
}

/** Decodes arguments that may sit inside a payload whose own parsing vouches for them. */
export function decodeArguments(raw: unknown, isParsed: boolean, decoder: Decoder): Payload {
  if (isPlaceholder(raw)) return { value: raw, isParsed };
  const payload = decoder.decode(raw);
  return { ...payload, isParsed: isParsed || payload.isParsed };
}

/** Streams leave an empty `{}` in front of the arguments, or write them twice. */
function unglue(values: unknown[]): unknown {
  const distinct = new Map(values.map((value) => [JSON.stringify(value), value]));
  distinct.delete("{}");
  return distinct.size > 1 ? [...distinct.values()] : ([...distinct.values()][0] ?? {});
}

/** Takes off what a framework wraps around the arguments on a tool span. The wrapper may name the call. */
export function unwrapArguments(outer: Payload, tool: string, decoder: Decoder): { payload: Payload; callId?: string } {
  const found = wrapped(outer.value, tool, decoder);
  if (!found) return { payload: outer };
  const payload = decodeArguments(found.arguments, outer.isParsed, decoder);
  return { payload: { ...payload, gap: outer.gap ?? payload.gap }, callId: found.callId };
}

function wrapped(value: unknown, tool: string, decoder: Decoder): { arguments?: unknown; callId?: string } | undefined {
  if (Array.isArray(value)) {
    const calls = messagesIn(value, PROMPT_SIDE, false, decoder)?.flatMap((message) => message.calls);
    return calls?.length === 1 && calls[0]!.tool === tool ? calls[0] : undefined;
  }
  if (!isObject(value)) return undefined;
  if (typeof value.input_str === "string") {
    const callId = at(value, "kwargs", "tool_call_id") ?? at(value, "metadata", "lc_tool_call_id");
    return { arguments: value.inputs ?? at(value, "kwargs", "inputs") ?? value.input_str, callId: label(callId) };
  }
  const { args, kwargs } = value;
  if (Array.isArray(args) && isObject(kwargs)) {
    const isOneObject = args.length === 1 && isObject(args[0]) && Object.keys(kwargs).length === 0;
    return { arguments: isOneObject ? args[0] : { ...Object.fromEntries(args.entries()), ...kwargs } };
  }
  const written = member(value, ["args", "arguments"]);
  if (written === undefined || (value.name ?? value.tool_name) !== tool) return undefined;
  return { arguments: written, callId: label(value.id ?? value.callId) };
}
