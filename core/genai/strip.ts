/** Finds the conversation content of a record, for removal. */
import type { Range } from "../otlp/fields.ts";
import type { Carrier, RecordView } from "../otlp/view.ts";
import type { Dialect } from "./dialect.ts";
import { isInterrupt } from "./dialects/langgraph.ts";
import type { Recognized } from "./recognizer.ts";
import { Selector } from "./selector.ts";

/** These mean content on a GenAI event, and could mean anything on a span. */
const EVENT_CONTENT = /^(?:content|message|tool_calls|tool\.result)(?:$|\.)/;
const ERROR_TEXT = /^(?:exception\.(?:message|stacktrace)|error(?:\.message)?|langfuse\.observation\.status_message)$/;
/** Counts, some of whose names end like those of content. */
const USAGE = /\.(?:usage|token_count|cost)\./;
const INDEXED = /\.\d+\./;
const MESSAGE_METADATA = /\.(?:id|tool_call_id|role|finish_reason)$/;

function isMetadata(key: string): boolean {
  return USAGE.test(key) || (INDEXED.test(key) && MESSAGE_METADATA.test(key));
}

export class ContentFinder {
  readonly #dialects: readonly Dialect[];
  readonly #byKey: Selector;
  readonly #byEvent: Selector;

  constructor(dialects: readonly Dialect[]) {
    this.#dialects = dialects;
    this.#byKey = new Selector(dialects.map(contentKeys));
    this.#byEvent = new Selector(dialects.map(({ contentBodies = [] }) => contentBodies));
  }

  *find(record: RecordView, { dialects, event, role }: Recognized): Generator<Range> {
    const spoken = dialects.reduce((bits, dialect) => bits | (1 << this.#dialects.indexOf(dialect)), 0);
    // A tool's error is its result, and an interrupt quotes the calls that it holds.
    let errorsQuote = role === "tool";
    for (const spanEvent of record.events()) {
      errorsQuote ||= isInterrupt(spanEvent);
      yield* this.#pairs(spanEvent, spanEvent.name, spoken, errorsQuote);
    }
    yield* this.#pairs(record, event, spoken, errorsQuote);
    if (errorsQuote) yield* record.statusMessageRanges;
    // A body that no reader could make sense of may be content too.
    if (this.#byEvent.select(event) & spoken || role === "unknown" || role === "model") yield* record.bodyRanges;
  }

  *#pairs({ attributes }: Carrier, event: string, spoken: number, errorsQuote: boolean): Generator<Range> {
    for (const key of attributes.keys()) {
      const isContent =
        (this.#byKey.select(key) & spoken && !isMetadata(key)) ||
        (event.startsWith("gen_ai.") && EVENT_CONTENT.test(key)) ||
        (errorsQuote && ERROR_TEXT.test(key));
      if (isContent) yield* attributes.ranges(key);
    }
  }
}

function contentKeys({ answers = {}, prompts = [], tool, content = [] }: Dialect): string[] {
  return [...Object.keys(answers), ...prompts, ...(tool?.arguments ?? []), ...(tool?.result ?? []), ...content];
}
