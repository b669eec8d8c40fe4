import type { Edit } from "../otlp/splice.ts";
import type { Carrier, RecordView } from "../otlp/view.ts";
import { isObject, parseJson } from "../text/json.ts";
import { Text } from "../text/text.ts";
import type { Context, Observation, ObservationKind, Output } from "./observation.ts";

/** A team's own attribute names. A key may hold `*`. */
export interface AttributeMapping {
  output?: string[];
  user_turn?: string[];
  tool_name?: string;
  tool_call_id?: string;
  tool_arguments?: string;
  tool_result?: string;
}

export interface ReaderOptions {
  kinds: ReadonlySet<ObservationKind>;
  nesting: number;
  lengthLimits: readonly number[];
  conversationKeys: readonly string[];
  mappings: readonly AttributeMapping[];
}

const OUTPUT = "gen_ai.output.messages";
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export class GenAiReader {
  readonly #options: ReaderOptions;

  constructor(options: ReaderOptions) {
    this.#options = options;
  }

  read(record: RecordView): Observation[] {
    const context: Context = { response: record.attributes.string("gen_ai.response.id")?.slice(0, 256) };
    const base = { kind: "output", channel: "text", source: `attributes/${OUTPUT}`, context } as const;
    const outputs = [record, ...record.events()].flatMap((carrier) =>
      this.#answers(carrier).map((text): Output => ({ ...base, text: new Text(text) })),
    );
    const isModelCall = record.kind === "span" && record.attributes.string("gen_ai.operation.name") === "chat";
    return outputs.length === 0 && isModelCall ? [{ ...base, gap: "content_not_captured" }] : outputs;
  }

  captureHint(record: RecordView): string | undefined {
    if (!record.attributes.has("gen_ai.operation.name")) return undefined;
    return "OpenTelemetry: set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
  }

  contentEdits(record: RecordView): Edit[] {
    return [OUTPUT, "gen_ai.input.messages"].flatMap((key) =>
      record.attributes.ranges(key).map(({ at }): Edit => ({ at, kind: "remove" })),
    );
  }

  #answers(carrier: Carrier): string[] {
    if ((carrier.name || carrier.attributes.string("event.name")) === "gen_ai.choice") {
      const { body } = carrier;
      const content = isObject(body) && isObject(body.message) && body.message.content;
      return typeof content === "string" ? [content] : [];
    }
    let value: unknown = carrier.attributes.get(OUTPUT);
    if (typeof value === "string") {
      const parsed = parseJson(value, { depth: this.#options.nesting, values: 1_000_000 });
      value = parsed.fault ? [] : parsed.value;
    }
    return list(value).map((message) =>
      list(isObject(message) && message.parts)
        .map((part) => (isObject(part) && part.type === "text" && typeof part.content === "string" ? part.content : ""))
        .join(""),
    );
  }
}
