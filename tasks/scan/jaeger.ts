import { z } from "zod";
import { isObject } from "../../core/text/json.ts";

const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const Tag = z.object({ key: z.string(), type: z.string().default("string"), value: z.unknown() });
type Tag = z.infer<typeof Tag>;
/** A 16-digit number has been quoted, to keep it exact. */
const Microseconds = z
  .union([z.number().transform(Math.round), z.string()])
  .pipe(z.coerce.bigint<string | number>())
  .default(0n);

const Process = z.object({ serviceName: z.string(), tags: list(Tag) });
const Span = z.object({
  traceID: z.string(),
  spanID: z.string(),
  operationName: z.string().default(""),
  processID: z.string().default(""),
  references: list(z.object({ refType: z.string(), spanID: z.string() })),
  startTime: Microseconds,
  duration: Microseconds,
  tags: list(Tag),
  logs: list(z.object({ timestamp: Microseconds, fields: list(Tag) })),
});
type Span = z.infer<typeof Span>;

const VALUE_FIELDS: Record<string, string> = {
  bool: "boolValue",
  int64: "intValue",
  float64: "doubleValue",
  binary: "bytesValue",
};
const STATUS_ERROR = 2;

/** Turns one trace of Jaeger's JSON back into OTLP/JSON. */
export function jaegerToOtlp(spans: unknown[], processes: unknown): Record<string, unknown> {
  const groups = new Map<string, unknown[]>();
  for (const written of spans) {
    const span = Span.safeParse(written).data;
    const { tags = [], processID = "" } = span ?? {};
    const name = valueOf(tags, "otel.scope.name") ?? valueOf(tags, "otel.library.name");
    // A span that cannot be read stands as a broken record, so that it is counted and costs no other.
    const scoped = { scope: { name }, spans: [span ? toSpan(span) : null] };
    if (groups.get(processID)?.push(scoped) === undefined) groups.set(processID, [scoped]);
  }
  const resourceSpans = Array.from(groups, ([id, scopeSpans]) => {
    const { serviceName = "", tags = [] } = Process.safeParse(isObject(processes) && processes[id]).data ?? {};
    const attributes = [{ key: "service.name", type: "string", value: serviceName }, ...tags].map(toAttribute);
    return { resource: { attributes }, scopeSpans };
  });
  return { resourceSpans };
}

function toSpan({ traceID, spanID, operationName, references, startTime, duration, tags, logs }: Span): unknown {
  const failed = String(valueOf(tags, "error")) === "true" || valueOf(tags, "otel.status_code") === "ERROR";
  return {
    // Jaeger leaves out leading zeros.
    traceId: traceID.padStart(32, "0"),
    spanId: spanID.padStart(16, "0"),
    parentSpanId: references.find(({ refType }) => refType === "CHILD_OF")?.spanID.padStart(16, "0"),
    name: operationName,
    startTimeUnixNano: String(startTime * 1000n),
    endTimeUnixNano: String((startTime + duration) * 1000n),
    attributes: tags.map(toAttribute),
    droppedAttributesCount: valueOf(tags, "otel.dropped_attributes_count"),
    droppedEventsCount: valueOf(tags, "otel.dropped_events_count"),
    events: logs.map(({ timestamp, fields }) => ({
      timeUnixNano: String(timestamp * 1000n),
      name: valueOf(fields, "event"),
      attributes: fields.filter(({ key }) => key !== "event").map(toAttribute),
    })),
    status: failed ? { code: STATUS_ERROR, message: valueOf(tags, "otel.status_description") } : undefined,
  };
}

function toAttribute({ key, type, value }: Tag): unknown {
  const field = VALUE_FIELDS[type.toLowerCase()];
  if (field) return { key, value: { [field]: value } };
  return { key, value: { stringValue: typeof value === "string" ? value : JSON.stringify(value) } };
}

function valueOf(tags: Tag[], key: string): unknown {
  return tags.find((tag) => tag.key === key)?.value;
}
