/** Makes requests whose ids and text are new each time, cheaply enough to keep a server busy from one core. */
import { randomBytes, randomInt } from "node:crypto";
import { toOtlpJson } from "../core/otlp/to-json.ts";
import { encodeRequest, encodeResource, encodeSpan } from "../core/otlp/write.ts";
import { VIOLATION } from "./rules.ts";

export interface Shape {
  encoding: "proto" | "json";
  spans: number;
  /** One span in this many is a model call. */
  genAiEvery: number;
  historyTurns: number;
  /** Each message is this many answers of the corpus, joined. */
  textScale: number;
  extraAttributes: number;
}

export const USUAL_SHAPE: Shape = {
  encoding: "proto",
  spans: 128,
  genAiEvery: 1,
  historyTurns: 3,
  textScale: 1,
  extraAttributes: 0,
};

interface Template {
  bytes: Buffer;
  /** Where fresh random bytes go, and whether as hex digits. */
  slots: { at: number; size: number; isHex: boolean }[];
}

const TRACE_ID = "7e".repeat(16);
const SPAN_ID = "5d".repeat(8);
const NONCE = "@@@@nonce@@@@@@@";
const RESOURCE = encodeResource({ "service.name": "bench", "telemetry.sdk.language": "nodejs" });
const TEMPLATE_BYTES = 16 * 1024 * 1024;
const SPANS_MARK = '"spans":[';

export class RequestMaker {
  readonly #shape: Shape;
  readonly #texts: readonly string[];
  readonly #clean: Template[] = [];
  readonly #violating: Template[];
  readonly #ordinary: Template;

  constructor(shape: Shape, texts: readonly string[]) {
    this.#shape = shape;
    this.#texts = texts;
    for (let size = 0; size < TEMPLATE_BYTES; size += this.#clean.at(-1)!.bytes.length)
      this.#clean.push(this.#modelCall(""));
    this.#violating = this.#clean.slice(0, 200).map(() => this.#modelCall(VIOLATION));
    this.#ordinary = this.#template("GET /orders/:id", {
      "http.request.method": "GET",
      "http.route": "/orders/:id",
      "http.response.status_code": 200,
      "url.path": `/orders/${NONCE}`,
      "url.scheme": "https",
      "server.address": "orders.internal",
      "server.port": 443,
      "user_agent.original": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0",
    });
  }

  /** One answer in it breaks a rule, if `violates`. */
  next(violates: boolean): Buffer {
    const { spans, genAiEvery, encoding } = this.#shape;
    const records = Array.from({ length: spans }, (_, index) => {
      if (index % genAiEvery !== 0) return fill(this.#ordinary);
      return fill(pick(index === 0 && violates ? this.#violating : this.#clean));
    });
    if (encoding === "proto") return encodeRequest([[RESOURCE, records]], "bench");
    const [head = "", tail = ""] = jsonOf(new Uint8Array()).split(`${SPANS_MARK}{}`);
    const separated = records.flatMap((record, index) => [Buffer.from(index === 0 ? head + SPANS_MARK : ","), record]);
    return Buffer.concat([...separated, Buffer.from(tail)]);
  }

  #modelCall(ending: string): Template {
    const { historyTurns, textScale, extraAttributes } = this.#shape;
    const message = (role: string, end = ""): object => {
      const content = `${Array.from({ length: textScale }, () => pick(this.#texts)).join("\n\n")} [${NONCE}]${end}`;
      return { role, parts: [{ type: "text", content }] };
    };
    const history = Array.from({ length: historyTurns }, (_, turn) => message(turn % 2 === 0 ? "user" : "assistant"));
    return this.#template("chat gpt-4o", {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "gpt-4o",
      "gen_ai.request.temperature": 0.7,
      "gen_ai.response.model": "gpt-4o-2024-08-06",
      "gen_ai.response.id": `chatcmpl-${NONCE}`,
      "gen_ai.response.finish_reasons": ["stop"],
      "gen_ai.conversation.id": `conv-${NONCE}`,
      "gen_ai.usage.input_tokens": randomInt(2000),
      "gen_ai.usage.output_tokens": randomInt(800),
      "server.address": "api.openai.com",
      ...Object.fromEntries(Array.from({ length: extraAttributes }, (_, index) => [`app.detail.${index}`, "value"])),
      "gen_ai.input.messages": JSON.stringify(history),
      "gen_ai.output.messages": JSON.stringify([{ ...message("assistant", ending), finish_reason: "stop" }]),
    });
  }

  #template(name: string, attributes: Record<string, unknown>): Template {
    const now = BigInt(Date.now()) * 1_000_000n;
    const ids = { traceId: TRACE_ID, spanId: SPAN_ID, parentSpanId: "" };
    const span = encodeSpan({ ...ids, name, kind: 3, startTimeUnixNano: now, endTimeUnixNano: now, attributes });
    const isJson = this.#shape.encoding === "json";
    const json = isJson ? jsonOf(span) : "";
    const bytes = Buffer.from(
      isJson ? json.slice(json.indexOf(SPANS_MARK) + SPANS_MARK.length, -"]}]}]}".length) : span,
    );
    const slots: Template["slots"] = [TRACE_ID, SPAN_ID].map((id) => {
      const mark = Buffer.from(id, isJson ? "latin1" : "hex");
      return { at: bytes.indexOf(mark), size: mark.length, isHex: isJson };
    });
    for (let at = bytes.indexOf(NONCE); at !== -1; at = bytes.indexOf(NONCE, at + 1)) {
      slots.push({ at, size: NONCE.length, isHex: true });
    }
    return { bytes, slots };
  }
}

function jsonOf(span: Uint8Array): string {
  return toOtlpJson({ signal: "traces", bytes: encodeRequest([[RESOURCE, [span]]], "bench") });
}

function pick<T>(items: readonly T[]): T {
  return items[Math.floor(Math.random() * items.length)]!;
}

let entropy = Buffer.alloc(0);

function fill({ bytes, slots }: Template): Buffer {
  const copy = Buffer.from(bytes);
  for (const { at, size, isHex } of slots) {
    if (entropy.length < size) entropy = randomBytes(65_536);
    if (isHex) copy.write(entropy.toString("hex", 0, size / 2), at, "latin1");
    else entropy.copy(copy, at, 0, size);
    entropy = entropy.subarray(size);
  }
  return copy;
}
