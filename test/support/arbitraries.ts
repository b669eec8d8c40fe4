/** Random OTLP, as canonical OTLP/JSON. */
import fc from "fast-check";

const hex = (size: number) =>
  fc.uint8Array({ minLength: size, maxLength: size }).map((bytes) => Buffer.from(bytes).toString("hex"));
const text = fc.string({ unit: "grapheme", maxLength: 60 });
const uint64 = fc.bigInt(0n, 2n ** 64n - 1n).map(String);
const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String);
const uint32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const double = fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0);
const some = <T>(item: fc.Arbitrary<T>) => fc.array(item, { minLength: 1, maxLength: 3 });
const message = (fields: Record<string, fc.Arbitrary<unknown>>, requiredKeys: string[] = []) =>
  fc.record(fields, { requiredKeys, noNullPrototype: true });
const one = (key: string, value: fc.Arbitrary<unknown>) => message({ [key]: value }, [key]);

const { value, pair } = fc.letrec((tie) => ({
  pair: message({ key: text, value: tie("value") }, ["key", "value"]),
  value: fc.oneof(
    { maxDepth: 3 },
    one("stringValue", text),
    one("boolValue", fc.boolean()),
    one("intValue", int64),
    one("doubleValue", fc.oneof(double, fc.constantFrom("NaN", "Infinity", "-Infinity"))),
    one(
      "bytesValue",
      fc.uint8Array().map((bytes) => Buffer.from(bytes).toString("base64")),
    ),
    one("arrayValue", message({ values: some(tie("value")) })),
    one("kvlistValue", message({ values: some(tie("pair")) })),
  ),
}));
const attributes = some(pair);
const described = { attributes, droppedAttributesCount: uint32 };
const ids = { traceId: hex(16), spanId: hex(8) };
const times = { startTimeUnixNano: uint64, timeUnixNano: uint64 };
const temporality = fc.integer({ min: 0, max: 2 });

const span = message({
  ...ids,
  ...described,
  parentSpanId: hex(8),
  traceState: text,
  name: text,
  kind: fc.integer({ min: 0, max: 5 }),
  startTimeUnixNano: uint64,
  endTimeUnixNano: uint64,
  events: some(message({ ...described, timeUnixNano: uint64, name: text })),
  droppedEventsCount: uint32,
  links: some(message({ ...ids, ...described, traceState: text, flags: uint32 })),
  droppedLinksCount: uint32,
  status: message({ message: text, code: temporality }),
  flags: uint32,
});

const log = message({
  ...ids,
  ...described,
  timeUnixNano: uint64,
  observedTimeUnixNano: uint64,
  severityNumber: fc.integer({ min: 0, max: 24 }),
  severityText: text,
  body: value,
  flags: uint32,
  eventName: text,
});

const exemplars = some(message({ ...ids, timeUnixNano: uint64, asInt: int64, filteredAttributes: attributes }));
const point = { ...times, attributes, flags: uint32 };
const statistics = { ...point, count: uint64, sum: double, min: double, max: double, exemplars };
const numberPoints = some(
  fc.oneof(message({ ...point, asDouble: double, exemplars }), message({ ...point, asInt: int64 })),
);
const buckets = message({ offset: fc.integer(), bucketCounts: some(uint64) });
const metric = fc.oneof(
  ...Object.entries({
    gauge: message({ dataPoints: numberPoints }),
    sum: message({ dataPoints: numberPoints, aggregationTemporality: temporality, isMonotonic: fc.boolean() }),
    histogram: message({
      aggregationTemporality: temporality,
      dataPoints: some(message({ ...statistics, bucketCounts: some(uint64), explicitBounds: some(double) })),
    }),
    exponentialHistogram: message({
      aggregationTemporality: temporality,
      dataPoints: some(
        message({
          ...statistics,
          scale: fc.integer(),
          zeroCount: uint64,
          zeroThreshold: double,
          positive: buckets,
          negative: buckets,
        }),
      ),
    }),
    summary: message({
      dataPoints: some(
        message({
          ...point,
          count: uint64,
          sum: double,
          quantileValues: some(message({ quantile: double, value: double })),
        }),
      ),
    }),
  }).map(([kind, data]) => message({ name: text, description: text, unit: text, metadata: attributes, [kind]: data })),
);

function request(resources: string, scopes: string, records: string, record: fc.Arbitrary<unknown>): fc.Arbitrary<any> {
  const scope = message({ name: text, version: text, ...described });
  const byScope = message({ scope, schemaUrl: text, [records]: some(record) }, [records]);
  const entityRefs = some(message({ schemaUrl: text, type: text, idKeys: some(text), descriptionKeys: some(text) }));
  const resource = message({ ...described, entityRefs });
  return one(resources, some(message({ resource, schemaUrl: text, [scopes]: some(byScope) }, [scopes])));
}

export const requests = {
  traces: request("resourceSpans", "scopeSpans", "spans", span),
  logs: request("resourceLogs", "scopeLogs", "logRecords", log),
  metrics: request("resourceMetrics", "scopeMetrics", "metrics", metric),
};
