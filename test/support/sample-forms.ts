/** Turns telemetry that was saved in some other container into records. */
import { DEFAULT_LIMITS } from "../../core/base/limits.ts";
import { requestFromObject } from "../../core/otlp/from-json.ts";
import { recordsOf, type RecordView } from "../../core/otlp/view.ts";
import { type Plain, type PlainRecord, recordFrom } from "./genai-records.ts";

// oxlint-disable-next-line typescript/no-explicit-any -- each form is told by probing its members
type Saved = any;

export function recordsOfSample(text: string, isLines: boolean): RecordView[] {
  return (isLines ? text.trim().split("\n") : [text]).flatMap((part) => convert(JSON.parse(part)));
}

function convert(saved: Saved): RecordView[] {
  if (Array.isArray(saved)) return saved.flatMap(convert);
  if (saved.resourceSpans) return [...recordsOf(requestFromObject("traces", saved, DEFAULT_LIMITS))];
  if (saved.batches) return convert({ resourceSpans: saved.batches.map(fromTempo) });
  if (saved.records)
    return saved.records.map(({ body, attributes }: Saved) => recordFrom({ log: "", body, attributes }));
  if (saved.raw_otel_json) {
    const { body, attributes } = saved.raw_otel_json;
    return [recordFrom({ log: "", body, attributes })];
  }
  const members = saved.data ?? saved.spans;
  if (members) return convert(members);
  return saved.observations ? saved.observations.map(fromLangfuse).map(recordFrom) : [recordFrom(fromDump(saved))];
}

function fromTempo({ resource, instrumentationLibrarySpans }: Saved): Saved {
  return { resource, scopeSpans: instrumentationLibrarySpans };
}

/** An SDK's span dump, or a span of Jaeger's. */
function fromDump(span: Saved): PlainRecord {
  const tags: Plain = Object.fromEntries((span.tags ?? []).map(({ key, value }: Saved) => [key, value]));
  const events = (span.span_events ?? span.events ?? []).map((event: Saved) => ({
    name: event.name ?? event.event_name,
    attributes: event.attributes,
  }));
  const isChild = Boolean(span.parent_span_id ?? span.references?.length);
  return { span: span.name ?? span.operationName, isChild, attributes: span.attributes ?? tags, events };
}

/** Langfuse keeps the payloads and not the keys, so its own SDK's keys stand in. */
function fromLangfuse({ name, type, input, output, parentObservationId }: Saved): PlainRecord {
  return {
    span: name,
    isChild: Boolean(parentObservationId),
    attributes: {
      "langfuse.observation.type": type.toLowerCase(),
      "langfuse.observation.input": input ?? undefined,
      "langfuse.observation.output": output ?? undefined,
    },
  };
}
