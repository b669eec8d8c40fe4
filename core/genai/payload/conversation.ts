/** Finds the messages in a payload, under whatever a provider or a framework wrapped around them. */
import { isObject } from "../../text/json.ts";
import { joinChunks } from "./chunks.ts";
import { at, type Data, listOf, member } from "./data.ts";
import { bytesAsText, type Decoder } from "./decoder.ts";
import { Message, type Speaker, speakerNamed, speakerOf } from "./message.ts";
import { isPart, readCalls, readPart, readResult } from "./parts.ts";
import { salvage } from "./salvage.ts";

/** Where one side of a model call keeps its messages, and where bare text. */
export interface Side {
  containers: readonly string[];
  textKeys: readonly string[];
}

const CHOICE_LISTS = ["choices", "candidates", "generations"];
export const ANSWER_SIDE: Side = {
  containers: [...CHOICE_LISTS, "output", "outputs", "update", "messages", "results", "response", "result"],
  textKeys: [
    ...["text", "combined_chunk_content", "completion", "generation", "outputText", "output_text", "final_output"],
    ...["answer", "output", "outputs", "response", "result", "message"],
  ],
};
export const PROMPT_SIDE: Side = {
  containers: ["messages", "contents", "input", "inputs", "prompt", "new_message", "kwargs", "args"],
  textKeys: ["prompt", "input", "inputs", "question", "query", "task", "text", "message"],
};

/** Keys that show an object to be a wrapper, and not an answer that happens to be JSON. */
const ENVELOPE_KEYS = [
  ...["finish_reason", "finishReason", "stop_reason", "stopReason", "usage", "usage_metadata", "usageMetadata"],
  ...["model", "model_version", "object", "llm_output", "additional_kwargs", "tool_calls", "kwargs", "goto"],
  ...["chunk_count", "input", "inputTextTokenCount", "intermediate_steps"],
];
const RESPONSE_ID = /^(?:chatcmpl|cmpl|resp|msg|gen)[-_]/;
const BODY_KEYS = ["parts", "contents", "content"];
const CALL_KEYS = ["tool_calls", "toolCalls", "function_call", "invalid_tool_calls"];
const WRAPPER_KEYS = new Set([...ENVELOPE_KEYS, ...BODY_KEYS, ...CALL_KEYS, "refusal", "response_metadata"]);

export function isEnvelope(object: Data): boolean {
  return member(object, ENVELOPE_KEYS) !== undefined || (typeof object.id === "string" && RESPONSE_ID.test(object.id));
}

/**
 * @param isExpected whether the key is one that only ever holds messages, so that they need not prove it
 * @returns nothing if the value has no known shape
 */
export function messagesIn(value: unknown, side: Side, isExpected: boolean, decoder: Decoder): Message[] | undefined {
  const finder = new Finder(side, decoder);
  return finder.find(value, "unstated", isExpected) ? finder.messages : undefined;
}

function withoutSpace({ texts }: Message): string {
  return texts.join("").replaceAll(/\s/g, "");
}

class Finder {
  readonly messages: Message[] = [];
  readonly #side: Side;
  readonly #decoder: Decoder;

  constructor(side: Side, decoder: Decoder) {
    this.#side = side;
    this.#decoder = decoder;
  }

  find(value: unknown, speaker: Speaker, isExpected: boolean): boolean {
    if (Array.isArray(value)) return this.#list(joinChunks(value) ?? value, speaker, isExpected);
    return isObject(value) && this.#object(value, speaker, isExpected);
  }

  /** Parts that stand side by side outside any message make one message. */
  #list(items: readonly unknown[], speaker: Speaker, isExpected: boolean): boolean {
    const strangers: unknown[] = [];
    let loose: Message | undefined;
    for (const item of items) {
      if (isObject(item) && item.role === undefined && !speakerOf(item) && isPart(item)) {
        const isChoice = speaker === "assistant" && item.type === undefined;
        if (!loose || isChoice) loose = this.#open(speaker);
        readPart(item, loose, this.#decoder);
      } else if (this.find(item, speaker, isExpected)) loose = undefined;
      else strangers.push(item);
    }
    if (strangers.length === items.length) return items.length === 0 && isExpected;
    for (const stranger of strangers) if (stranger !== null) (loose ??= this.#open(speaker)).unread.push(stranger);
    return true;
  }

  #object(object: Data, inherited: Speaker, isExpected: boolean): boolean {
    if (object.lc !== undefined && Array.isArray(object.id)) {
      const speaker = speakerNamed(object.id.at(-1));
      if (speaker) return this.#message(isObject(object.kwargs) ? object.kwargs : {}, speaker);
      return this.find(object.kwargs, inherited, isExpected);
    }
    const stated = speakerOf(object);
    const inner = this.#decoded(object.message) ?? object.delta ?? (stated ? object.data : undefined);
    if (stated && !isObject(inner)) return this.#message(object, stated);
    const isWrapper = isExpected || isEnvelope(object) || Object.keys(object).length === 1;
    if (isObject(inner) && this.#choice(object, inner, stated ?? inherited, isWrapper)) return true;
    for (const key of this.#side.containers) if (this.#container(key, object[key], inherited, isWrapper)) return true;
    if (at(object.content, "parts") !== undefined) return this.find(object.content, inherited, true);
    if (!isWrapper) return false;
    if (object.type !== undefined && isPart(object)) return this.#message({ parts: [object] }, inherited);
    const hasBody = BODY_KEYS.some((key) => object[key]) || CALL_KEYS.some((key) => object[key]) || object.refusal;
    const isMessage = hasBody || object.content === "";
    const key = isMessage ? undefined : this.#side.textKeys.find((name) => typeof object[name] === "string");
    if (isMessage || key) {
      this.#message(key ? { content: object[key] } : object, inherited);
      if (!isExpected) this.#keepRest(object, key);
      return true;
    }
    // A choice with content capture off keeps nothing but these.
    const isBare = Object.keys(object).every((name) => name === "index" || name === "finish_reason" || name === "role");
    return isExpected && isBare && this.#message({}, inherited);
  }

  /** What passes for a wrapper may be an answer in JSON, and then its other members are the model's words too. */
  #keepRest(object: Data, textKey: string | undefined): void {
    const rest = Object.entries(object).filter(([key]) => key !== textKey && !WRAPPER_KEYS.has(key));
    const unread = Object.fromEntries(rest);
    if (salvage(unread)) this.messages.at(-1)!.unread.push(unread);
  }

  /** A message or a part that was encoded on its own. Not in a prompt, where a user could type an approval. */
  #decoded(raw: unknown): unknown {
    if (typeof raw !== "string" || this.#side !== ANSWER_SIDE) return raw;
    const { value, gap } = this.#decoder.decode(raw, false);
    const items = gap ? [] : listOf(value);
    return items.length > 0 && items.every((item) => isObject(item) && (speakerOf(item) ?? isPart(item))) ? value : raw;
  }

  #container(key: string, inner: unknown, speaker: Speaker, isWrapper: boolean): boolean {
    if (typeof inner !== "object" || inner === null) return false;
    const count = this.messages.length;
    const isChoices = isWrapper && CHOICE_LISTS.includes(key);
    // In a conversation, a message whose role was cut off may be anyone's.
    const inherited = isChoices ? "assistant" : key === "messages" ? "other" : speaker;
    if (!this.find(inner, inherited, isChoices || (isWrapper && key === "messages"))) {
      return key === "messages" && listOf(inner).length === 0;
    }
    if (isWrapper || this.messages.slice(count).some((message) => message.speaker !== "unstated")) return true;
    this.messages.length = count;
    return false;
  }

  /** A message, and what its choice or generation says beside it. */
  #choice(choice: Data, inner: Data, speaker: Speaker, isWrapper: boolean): boolean {
    if (!isWrapper && speaker === "unstated" && !speakerOf(inner) && inner.lc === undefined) return false;
    const count = this.messages.length;
    const isFound = this.#object(inner, speaker, true);
    const message = this.messages[count] ?? this.#open(speaker);
    if (!isFound) message.unread.push(inner);
    if (choice.tool_calls) readCalls(choice.tool_calls, message, this.#decoder);
    const { text } = choice;
    if (typeof text === "string" && text.length > message.texts.join("").length) this.#open(speaker).texts.push(text);
    return true;
  }

  #message(object: Data, speaker: Speaker): true {
    const message = this.#open(speaker);
    if (speaker === "tool" && !object.parts) readResult(object, message);
    message.hasBareContent = typeof object.content === "string";
    let isEmpty = true;
    for (const key of BODY_KEYS) {
      const body = bytesAsText(object[key]);
      if (body === undefined || body === null) continue;
      // A second body is another rendering of the same message, and must not be joined to the first.
      const target = isEmpty ? message : this.#open(speaker);
      const parts = listOf(at(body, "parts") ?? body);
      // Content may be an answer that looks like parts, and is never decoded.
      for (const part of key === "parts" ? this.#decodedParts(parts) : parts) {
        readPart(part, target, this.#decoder);
        isEmpty = false;
      }
      // Its text is often the first one's parts, joined with newlines.
      if (target !== message && withoutSpace(target) === withoutSpace(message)) target.texts.length = 0;
    }
    const extras = isObject(object.additional_kwargs) ? object.additional_kwargs : undefined;
    const spoken = object.refusal || extras?.refusal || at(object.audio, "transcript") || (isEmpty && object.text);
    if (typeof spoken === "string") message.texts.push(spoken);
    for (const key of CALL_KEYS) {
      const calls = object[key] ?? extras?.[key];
      if (calls) readCalls(calls, message, this.#decoder);
    }
    return true;
  }

  #decodedParts(parts: unknown[]): unknown[] {
    return typeof parts[0] === "string" ? parts.flatMap((part) => this.#decoded(part)) : parts;
  }

  #open(speaker: Speaker): Message {
    const message = new Message(speaker);
    this.messages.push(message);
    return message;
  }
}
