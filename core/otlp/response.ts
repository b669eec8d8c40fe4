import type { Signal } from "./schema.ts";

/** OTLP's cap on a reply. */
export const MOST_RESPONSE_BYTES = 4 * 1024 * 1024;

/** How many records a backend's export response says it dropped. A reply that cannot be read counts as a success. */
export async function rejectedCount(signal: Signal, response: Buffer, encoding: "proto" | "json"): Promise<number> {
  // An empty reply, `{}` or an empty partial success.
  if (response.length <= 2) return 0;
  const otlp = await import("@opentelemetry/otlp-transformer");
  const serializers = {
    proto: {
      traces: otlp.ProtobufTraceSerializer,
      logs: otlp.ProtobufLogsSerializer,
      metrics: otlp.ProtobufMetricsSerializer,
    },
    json: { traces: otlp.JsonTraceSerializer, logs: otlp.JsonLogsSerializer, metrics: otlp.JsonMetricsSerializer },
  };
  try {
    const { partialSuccess = {} } = serializers[encoding][signal].deserializeResponse(response);
    const count = Object.entries(partialSuccess).find(([key]) => key.startsWith("rejected"))?.[1];
    return Math.max(0, Number(count) || 0);
  } catch {
    return 0;
  }
}
