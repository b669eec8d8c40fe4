/** The OTLP 1.11 messages for traces, logs and metrics: field numbers, types and JSON names. */

export const SIGNALS = ["traces", "logs", "metrics"] as const;
export type Signal = (typeof SIGNALS)[number];

export const VARINT = 0;
export const FIXED64 = 1;
export const DELIMITED = 2;
export const FIXED32 = 5;
export const LONGEST_VARINT = 10;

const WIRE_TYPES = {
  string: DELIMITED,
  bytes: DELIMITED,
  traceId: DELIMITED,
  spanId: DELIMITED,
  bool: VARINT,
  enum: VARINT,
  int32: VARINT,
  uint32: VARINT,
  sint32: VARINT,
  int64: VARINT,
  uint64: VARINT,
  fixed32: FIXED32,
  fixed64: FIXED64,
  sfixed64: FIXED64,
  double: FIXED64,
} as const;
export type ScalarType = keyof typeof WIRE_TYPES;

export interface FieldType {
  name: string;
  number: number;
  wireType: number;
  repeated: boolean;
  /** Exactly one of these two is set. */
  scalar: ScalarType | undefined;
  message: MessageType | undefined;
}

export interface MessageType {
  byNumber: (FieldType | undefined)[];
  /** By the JSON name, and by the protobuf name, which the Collector also reads. */
  byName: Map<string, FieldType>;
}

// A field is "number name type", and "[]" marks a repeated one.
const POINT_TIMES = "2 startTimeUnixNano fixed64, 3 timeUnixNano fixed64";
const DEFINITIONS = {
  AnyValue: `1 stringValue string, 2 boolValue bool, 3 intValue int64, 4 doubleValue double, 5 arrayValue ArrayValue,
    6 kvlistValue KeyValueList, 7 bytesValue bytes, 8 stringValueStrindex int32`,
  ArrayValue: "1 values AnyValue[]",
  KeyValueList: "1 values KeyValue[]",
  KeyValue: "1 key string, 2 value AnyValue, 3 keyStrindex int32",
  Resource: "1 attributes KeyValue[], 2 droppedAttributesCount uint32, 3 entityRefs EntityRef[]",
  EntityRef: "1 schemaUrl string, 2 type string, 3 idKeys string[], 4 descriptionKeys string[]",
  Scope: "1 name string, 2 version string, 3 attributes KeyValue[], 4 droppedAttributesCount uint32",

  Traces: "1 resourceSpans ResourceSpans[]",
  ResourceSpans: "1 resource Resource, 2 scopeSpans ScopeSpans[], 3 schemaUrl string",
  ScopeSpans: "1 scope Scope, 2 spans Span[], 3 schemaUrl string",
  Span: `1 traceId traceId, 2 spanId spanId, 3 traceState string, 4 parentSpanId spanId, 5 name string, 6 kind enum,
    7 startTimeUnixNano fixed64, 8 endTimeUnixNano fixed64, 9 attributes KeyValue[], 10 droppedAttributesCount uint32,
    11 events Event[], 12 droppedEventsCount uint32, 13 links Link[], 14 droppedLinksCount uint32, 15 status Status,
    16 flags fixed32`,
  Event: "1 timeUnixNano fixed64, 2 name string, 3 attributes KeyValue[], 4 droppedAttributesCount uint32",
  Link: `1 traceId traceId, 2 spanId spanId, 3 traceState string, 4 attributes KeyValue[],
    5 droppedAttributesCount uint32, 6 flags fixed32`,
  Status: "2 message string, 3 code enum",

  Logs: "1 resourceLogs ResourceLogs[]",
  ResourceLogs: "1 resource Resource, 2 scopeLogs ScopeLogs[], 3 schemaUrl string",
  ScopeLogs: "1 scope Scope, 2 logRecords LogRecord[], 3 schemaUrl string",
  LogRecord: `1 timeUnixNano fixed64, 2 severityNumber enum, 3 severityText string, 5 body AnyValue,
    6 attributes KeyValue[], 7 droppedAttributesCount uint32, 8 flags fixed32, 9 traceId traceId, 10 spanId spanId,
    11 observedTimeUnixNano fixed64, 12 eventName string`,

  Metrics: "1 resourceMetrics ResourceMetrics[]",
  ResourceMetrics: "1 resource Resource, 2 scopeMetrics ScopeMetrics[], 3 schemaUrl string",
  ScopeMetrics: "1 scope Scope, 2 metrics Metric[], 3 schemaUrl string",
  Metric: `1 name string, 2 description string, 3 unit string, 5 gauge Gauge, 7 sum Sum, 9 histogram Histogram,
    10 exponentialHistogram ExponentialHistogram, 11 summary Summary, 12 metadata KeyValue[]`,
  Gauge: "1 dataPoints NumberPoint[]",
  Sum: "1 dataPoints NumberPoint[], 2 aggregationTemporality enum, 3 isMonotonic bool",
  Histogram: "1 dataPoints HistogramPoint[], 2 aggregationTemporality enum",
  ExponentialHistogram: "1 dataPoints ExponentialPoint[], 2 aggregationTemporality enum",
  Summary: "1 dataPoints SummaryPoint[]",
  NumberPoint: `${POINT_TIMES}, 4 asDouble double, 5 exemplars Exemplar[], 6 asInt sfixed64, 7 attributes KeyValue[],
    8 flags uint32`,
  HistogramPoint: `${POINT_TIMES}, 4 count fixed64, 5 sum double, 6 bucketCounts fixed64[], 7 explicitBounds double[],
    8 exemplars Exemplar[], 9 attributes KeyValue[], 10 flags uint32, 11 min double, 12 max double`,
  ExponentialPoint: `1 attributes KeyValue[], ${POINT_TIMES}, 4 count fixed64, 5 sum double, 6 scale sint32,
    7 zeroCount fixed64, 8 positive Buckets, 9 negative Buckets, 10 flags uint32, 11 exemplars Exemplar[], 12 min double,
    13 max double, 14 zeroThreshold double`,
  Buckets: "1 offset sint32, 2 bucketCounts uint64[]",
  SummaryPoint: `${POINT_TIMES}, 4 count fixed64, 5 sum double, 6 quantileValues Quantile[], 7 attributes KeyValue[],
    8 flags uint32`,
  Quantile: "1 quantile double, 2 value double",
  Exemplar: `2 timeUnixNano fixed64, 3 asDouble double, 4 spanId spanId, 5 traceId traceId, 6 asInt sfixed64,
    7 filteredAttributes KeyValue[]`,
};
type MessageName = keyof typeof DEFINITIONS;

function link(): Record<MessageName, MessageType> {
  const types = new Map<string, MessageType>(
    Object.keys(DEFINITIONS).map((name) => [name, { byNumber: [], byName: new Map() }]),
  );
  for (const [messageName, type] of types) {
    const fields = DEFINITIONS[messageName as MessageName].matchAll(/(\d+) (\w+) (\w+)(\[\])?/g);
    for (const [, number, name = "", typeName = "", repeated] of fields) {
      const message = types.get(typeName);
      const scalar = message ? undefined : (typeName as ScalarType);
      const wireType = scalar ? WIRE_TYPES[scalar] : DELIMITED;
      const field = { name, number: Number(number), wireType, repeated: repeated !== undefined, scalar, message };
      type.byNumber[field.number] = field;
      // Before OTLP 0.15 a scope was an instrumentation library, and Tempo still writes that.
      for (const spelling of [name, name.replace(/^scope/, "instrumentationLibrary")]) {
        type.byName.set(spelling, field).set(spelling.replaceAll(/[A-Z]/g, "_$&").toLowerCase(), field);
      }
    }
  }
  return Object.fromEntries(types) as Record<MessageName, MessageType>;
}

export const MESSAGES = link();

export const REQUEST_TYPES: Record<Signal, MessageType> = {
  traces: MESSAGES.Traces,
  logs: MESSAGES.Logs,
  metrics: MESSAGES.Metrics,
};

/** A record is the unit that can be rejected or split off on its own. */
export function isRecordType(type: MessageType): boolean {
  return type === MESSAGES.Span || type === MESSAGES.LogRecord || type === MESSAGES.Metric;
}

/** An array or a map: one level of `service.limits.nesting`. */
export function isNestingType(type: MessageType): boolean {
  return type === MESSAGES.ArrayValue || type === MESSAGES.KeyValueList;
}

/** Every signal has the same envelope: groups by resource, in them groups by scope, and in those the records. */
export const ENVELOPE = { groups: 1, header: 1, members: 2 } as const;

/** The number of a field that the code addresses by name. */
export function fieldNumber(type: MessageType, name: string): number {
  const field = type.byName.get(name);
  if (!field) throw new TypeError(`no OTLP field is named ${name}`);
  return field.number;
}
