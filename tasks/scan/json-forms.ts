/** The JSON that telemetry is saved as: OTLP/JSON, and what Tempo and Jaeger give for download. */
import { Refusal } from "../../core/base/refusal.ts";
import { parseOtlpJson, requestFromObject, signalsIn } from "../../core/otlp/from-json.ts";
import type { Request, RequestLimits } from "../../core/otlp/request.ts";
import { isObject } from "../../core/text/json.ts";
import { jaegerToOtlp } from "./jaeger.ts";

/** Tempo's API v2, Jaeger's API v3, and Jaeger's own JSON. */
const WRAPPERS = ["trace", "result", "data"];

export function requestsInJson(text: string, limits: RequestLimits, explain?: () => void): Request[] {
  const document = parseOtlpJson(text, limits, explain);
  if (isObject(document) && Object.keys(document).length === 0) return [];
  const candidates = [document, ...WRAPPERS.flatMap((key) => (isObject(document) ? document[key] : undefined))];
  const requests = candidates.filter(isObject).flatMap((candidate) => {
    const otlp = asOtlp(candidate);
    return signalsIn(otlp).map((signal) => requestFromObject(signal, otlp, limits));
  });
  if (requests.length > 0) return requests;
  throw new Refusal(
    "invalid",
    'is not OTLP/JSON or a trace from Jaeger or Tempo: it has no "resourceSpans" or "resourceLogs"',
  );
}

function asOtlp(object: Record<string, unknown>): Record<string, unknown> {
  if (Array.isArray(object.spans) && (object.traceID || object.processes))
    return jaegerToOtlp(object.spans, object.processes);
  return object.batches ? { resourceSpans: object.batches } : object;
}
