import type { Carrier, RecordView } from "../otlp/view.ts";
import type { Dialect, Role } from "./dialect.ts";
import { at } from "./payload/data.ts";
import { Selector } from "./selector.ts";

const EVENT_NAME = /^\S{1,256}$/;
/** All that is left of a span that lost every GenAI attribute. */
const CONVENTIONAL_NAME = /^(?:chat|generate_content|text_completion|execute_tool|invoke_agent) /;

export interface Recognized {
  dialects: Dialect[];
  role: Role;
  /** A log record's event name, wherever it kept that. Empty for a span. */
  event: string;
  hasEvents: boolean;
}

/** Tells which dialects a record speaks. */
export class Recognizer {
  readonly #dialects: readonly Dialect[];
  readonly #byKey: Selector;
  readonly #byEvent: Selector;

  constructor(dialects: readonly Dialect[]) {
    this.#dialects = dialects;
    this.#byKey = new Selector(dialects.map((dialect) => dialect.keys ?? []));
    this.#byEvent = new Selector(dialects.map((dialect) => dialect.events ?? []));
  }

  recognize(record: RecordView): Recognized | undefined {
    const event = record.kind === "log" ? this.#eventOf(record) : "";
    let selected = this.#select(record, event);
    let hasEvents = false;
    for (const spanEvent of record.events()) {
      selected |= this.#select(spanEvent, spanEvent.name);
      hasEvents = true;
    }
    if (selected === 0 && record.droppedAttributes > 0 && CONVENTIONAL_NAME.test(record.name)) {
      selected = this.#byKey.select("gen_ai.operation.name");
    }
    if (selected === 0) return undefined;
    const dialects = this.#dialects.filter(
      (dialect, index) => selected & (1 << index) && (dialect.confirms?.(record, event) ?? true),
    );
    if (dialects.length === 0) return undefined;
    let role: Role | undefined;
    for (const dialect of dialects) role ??= dialect.role?.(record, event);
    return { dialects, role: role ?? "none", event, hasEvents };
  }

  #select({ attributes }: Carrier, event: string): number {
    let selected = event ? this.#byEvent.select(event) : 0;
    for (const key of attributes.keys()) selected |= this.#byKey.select(key);
    return selected;
  }

  #eventOf(log: RecordView): string {
    const named = this.#known(log.name) ?? this.#known(log.attributes.get("event.name"));
    if (named) return named;
    const { body } = log;
    let event = this.#known(body) ?? this.#known(at(body, "event.name"));
    for (const dialect of this.#dialects) event ??= dialect.eventOf?.(log, body);
    return event ?? "";
  }

  #known(value: unknown): string | undefined {
    return typeof value === "string" && EVENT_NAME.test(value) && this.#byEvent.select(value) ? value : undefined;
  }
}
