/** The JSON that telemetry is saved as: OTLP/JSON, and what Tempo and Jaeger give for download. */
import { Refusal } from "../../core/base/refusal.ts";
import { parseOtlpJson, requestFromObject } from "../../core/otlp/from-json.ts";
import type { Request, RequestLimits } from "../../core/otlp/request.ts";
import { REQUEST_TYPES, SIGNALS } from "../../core/otlp/schema.ts";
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
    const signals = SIGNALS.filter((signal) => Object.keys(otlp).some((key) => REQUEST_TYPES[signal].byName.has(key)));
    return signals.map((signal) => requestFromObject(signal, otlp, limits));
  });
  if (requests.length > 0) return requests;
  throw new Refusal(
    "invalid",
    'is not OTLP/JSON or a trace from Jaeger or Tempo: it has no "resourceSpans" or "resourceLogs"',
  );
}

function asOtlp(object: Record<string, unknown>): Record<string, unknown> {
  if (Array.isArray(object.spans) && isObject(object.processes)) return jaegerToOtlp(object.spans, object.processes);
  const groups = object.batches ?? object.resourceSpans;
  if (!Array.isArray(groups)) return object;
  return { ...object, resourceSpans: groups.map(withScopes) };
}

/** Tempo still writes the names that scopes had before OTLP 0.15. */
function withScopes(group: unknown): unknown {
  if (!isObject(group) || group.scopeSpans || !Array.isArray(group.instrumentationLibrarySpans)) return group;
  const scopeSpans = group.instrumentationLibrarySpans.map((old: unknown) =>
    isObject(old) ? { ...old, scope: old.instrumentationLibrary } : old,
  );
  return { ...group, scopeSpans };
}
