/** Decides which part of a record's output is the model's answer. */
import { isObject } from "../text/json.ts";
import type { Form, Role } from "./dialect.ts";
import type { AnswerOptions, Inspection } from "./inspection.ts";
import type { Gap } from "./observation.ts";
import { decisionsIn } from "./payload/approvals.ts";
import { ANSWER_SIDE, isEnvelope, messagesIn } from "./payload/conversation.ts";
import { at, label, listOf, stringsIn } from "./payload/data.ts";
import { bytesAsText, type Payload } from "./payload/decoder.ts";
import type { Message } from "./payload/message.ts";
import { mayEchoInput, salvage } from "./payload/salvage.ts";
import { isPlaceholder } from "./payload/signs.ts";

/** Not a set, which would hash every answer. */
const NOTHING: readonly unknown[] = ["", "null", "None", "{}", "[]"];

export function readAnswer(
  inspection: Inspection,
  raw: unknown,
  source: string,
  form: Form,
  options?: AnswerOptions,
): void {
  const role = options?.role ?? inspection.role;
  new AnswerReader(inspection, source, form, role === "unknown" ? "model" : role).read(bytesAsText(raw), options?.from);
}

class AnswerReader {
  readonly #inspection: Inspection;
  readonly #source: string;
  readonly #form: Form;
  readonly #role: Role;

  constructor(inspection: Inspection, source: string, form: Form, role: Role) {
    this.#inspection = inspection;
    this.#source = source;
    this.#form = form;
    this.#role = role;
  }

  read(raw: unknown, from = 0): void {
    const { outputs, decoder } = this.#inspection;
    if (isPlaceholder(raw)) return this.#absent("content_redacted");
    if (typeof raw === "string" && this.#form === "text") return this.#plain({ value: raw, isParsed: false });
    if (NOTHING.includes(raw)) return this.#role === "model" ? this.#absent("content_not_captured") : undefined;
    // Another key gave this very text, so it is no payload, whatever it looks like.
    if (raw === outputs[0]?.text) return;
    const payload = decoder.decodeMessages(raw, this.#form !== "either");
    if (typeof payload.value === "string") return this.#plain(payload);
    const value = from > 0 && Array.isArray(payload.value) ? payload.value.slice(from) : payload.value;
    const messages = messagesIn(value, ANSWER_SIDE, this.#form === "messages" && this.#role !== "step", decoder);
    if (!messages) return this.#unknown(payload);
    if (isObject(value) && isEnvelope(value))
      this.#inspection.responseId ??= label(value.id ?? at(value, "llm_output", "id"));
    this.#conversation(messages, payload);
  }

  /** Text from a step may be a prompt or a document. What the outermost step returns is for the user. */
  get #believesBareText(): boolean {
    return this.#role !== "step" || (this.#inspection.record.kind === "span" && !this.#inspection.record.parentSpanId);
  }

  #plain({ value, gap, isParsed }: Payload): void {
    const text = value as string;
    if (isPlaceholder(text)) return this.#absent("content_redacted");
    if (!this.#believesBareText || (this.#role === "step" && this.#inspection.history.equals(text))) return;
    const damage = gap ?? (this.#form === "messages" ? "unreadable" : undefined);
    this.#add(this.#source, text, damage ?? this.#inspection.decoder.gapIn(text, isParsed), !isParsed);
  }

  #unknown(payload: Payload): void {
    const { value, gap, rest, text: written } = payload;
    const mayEcho = mayEchoInput(value);
    const isOwnText = this.#form !== "messages" && !mayEcho && !(isObject(value) && isEnvelope(value));
    const isProse = rest !== undefined && this.#form === "either" && !payload.isPastBounds;
    if (isOwnText && isProse && (this.#role === "model" || !isObject(listOf(value)[0]))) {
      return this.#plain({ value: written, isParsed: false });
    }
    if (this.#role === "step" || (this.#role === "agent" && this.#form !== "messages")) {
      if (gap === "truncated" || payload.isPastBounds) this.#add(this.#source, undefined, gap);
      else this.#absent("unreadable");
      return;
    }
    const { outputs, decoder } = this.#inspection;
    const found = { channel: "text", source: this.#source, isGuess: this.#form !== "messages" } as const;
    if (isOwnText && !gap) {
      // An answer in a format that the app asked for. Where an encoder may have escaped it, its strings are read.
      const isVerbatim = written !== undefined && this.#form === "either" && !written.includes("\\u");
      const text = isVerbatim ? written : stringsIn(value).join("\n");
      outputs.push({ ...found, text, gap: text ? decoder.gapIn(text, payload.isParsed) : "unreadable" });
    } else {
      const bareWords = isOwnText && !/["']/.test(written ?? "") ? written : undefined;
      const text = bareWords ?? [salvage(value), mayEcho ? undefined : rest].filter(Boolean).join("\n");
      outputs.push({ ...found, text: text || undefined, gap: gap ?? "unreadable" });
    }
  }

  #conversation(messages: Message[], payload: Payload): void {
    const inspection = this.#inspection;
    const count = inspection.outputs.length;
    const first = messages.findLastIndex((message) => message.isUserTurn) + 1;
    const isCut = payload.gap === "truncated" || payload.gap === "unreadable";
    const isInDoubt = isCut && (first > 0 || this.#role !== "model");
    const takesUnstated = this.#role === "model" || (this.#believesBareText && (!isCut || this.#form === "messages"));
    for (let index = first; index < messages.length; index++) {
      const message = messages[index]!;
      if (message.speaker !== "assistant" && !(message.speaker === "unstated" && takesUnstated)) continue;
      if (isInDoubt && message.speaker === "unstated" && message.hasBareContent) continue;
      if (isInDoubt && !inspection.history.lacks(message, first > 0)) continue;
      this.#message(message, `${this.#source}/${index}`, payload);
    }
    if (payload.rest && this.#role === "model" && !mayEchoInput(payload.value)) {
      this.#add(this.#source, payload.rest, payload.gap);
    }
    if (inspection.outputs.length === count) {
      if (payload.gap) this.#add(this.#source, undefined, payload.gap);
      else if (this.#role === "model") this.#absent("content_not_captured");
    }
    if (inspection.wants("human_decision")) this.#decisions(messages, first);
  }

  #message(message: Message, source: string, { gap: damage, isParsed }: Payload): void {
    const { decoder } = this.#inspection;
    let gap: Gap | undefined = damage ?? (message.lacksText ? "content_not_captured" : undefined);
    for (const text of message.texts) gap ??= decoder.gapIn(text, isParsed);
    const texts = message.texts.filter((text) => !isPlaceholder(text));
    const text = texts.length > 1 ? texts.join("") : texts[0];
    // Chunks may part a surrogate pair, which is whole again once they are joined.
    if (gap === "invalid_text") gap = decoder.gapIn(text!, true);
    if (text !== undefined || (gap && gap !== damage)) this.#add(source, text, gap, !isParsed);
    if (message.unread.length > 0 && (message.speaker === "assistant" || this.#role === "model")) {
      this.#add(source, salvage(message.unread), damage ?? "unreadable");
    }
    for (const call of message.calls) this.#inspection.call(call, source, isParsed, damage);
  }

  /** A yes that comes back within the run that asked for it had no time to reach a person. */
  #decisions(messages: Message[], first: number): void {
    const decisions = decisionsIn(messages.slice(first));
    const asked = new Set(decisions.filter(({ decision }) => decision === "held").map(({ approvalId }) => approvalId));
    for (const found of decisions) {
      const isAutomatic = found.decision !== "held" && found.approvalId !== undefined && asked.has(found.approvalId);
      this.#inspection.decide(isAutomatic ? { ...found, by: "automatic" } : found, this.#source);
    }
  }

  #add(source: string, found: string | undefined, gap: Gap | undefined, isPlain = false): void {
    const { restore, outputs } = this.#inspection;
    const text = found !== undefined && restore ? restore(found, source) : found;
    // Emitters write an empty string for a stream that they did not follow.
    if (text || gap) outputs.push({ channel: "text", source, text, gap, isPlain });
  }

  #absent(gap: Gap): void {
    if (this.#role !== "step") this.#inspection.absence ??= { source: this.#source, gap };
  }
}
