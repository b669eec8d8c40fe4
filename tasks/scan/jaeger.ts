import { z } from "zod";
import { Refusal } from "../../core/base/refusal.ts";

const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const Tag = z.object({ key: z.string(), type: z.string().default("string"), value: z.unknown() });
type Tag = z.infer<typeof Tag>;
/** A 16-digit number has been quoted, to keep it exact. */
const Microseconds = z.coerce.bigint().default(0n);

const Trace = z.object({
  processes: z.record(z.string(), z.object({ serviceName: z.string(), tags: list(Tag) })),
  spans: z.array(
    z.object({
      traceID: z.string(),
      spanID: z.string(),
      operationName: z.string().default(""),
      processID: z.string().default(""),
      references: list(z.object({ refType: z.string(), spanID: z.string() })),
      startTime: Microseconds,
      duration: Microseconds,
      tags: list(Tag),
      logs: list(z.object({ timestamp: Microseconds, fields: list(Tag) })),
    }),
  ),
});
type Span = z.infer<typeof Trace>["spans"][number];

const VALUE_FIELDS: Record<string, string> = {
  bool: "boolValue",
  int64: "intValue",
  float64: "doubleValue",
  binary: "bytesValue",
};
const STATUS_ERROR = 2;

/** Turns one trace of Jaeger's JSON back into OTLP/JSON. */
export function jaegerToOtlp(spans: unknown[], processes: unknown): Record<string, unknown> {
  const checked = Trace.safeParse({ spans, processes });
  if (!checked.success) {
    throw new Refusal(
      "invalid",
      `is not a whole Jaeger trace: "${String(checked.error.issues[0]?.path.at(-1))}" is absent or wrong`,
    );
  }
  const groups = new Map<string, unknown[]>();
  for (const span of checked.data.spans) {
    const name = valueOf(span.tags, "otel.scope.name") ?? valueOf(span.tags, "otel.library.name");
    const scoped = { scope: { name }, spans: [toSpan(span)] };
    if (groups.get(span.processID)?.push(scoped) === undefined) groups.set(span.processID, [scoped]);
  }
  const resourceSpans = Array.from(groups, ([id, scopeSpans]) => {
    const { serviceName, tags = [] } = checked.data.processes[id] ?? {};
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
