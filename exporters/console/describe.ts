import { printable } from "../../core/base/printable.ts";
import { COVERAGE_EVENT, FINDING_EVENT } from "../../core/finding/coverage.ts";
import { describeResult } from "../../core/finding/describe.ts";
import { countRecords } from "../../core/otlp/records.ts";
import type { Batch } from "../../core/otlp/request.ts";
import { toOtlpJson } from "../../core/otlp/to-json.ts";
import { recordsOf } from "../../core/otlp/view.ts";
import { isObject } from "../../core/text/json.ts";

const NOUNS = { traces: "span", logs: "log record", metrics: "metric" };

export function describeBatch(batch: Batch, verbosity: "basic" | "normal" | "detailed"): string {
  const lines: string[] = [];
  let others = countRecords(batch.bytes);
  for (const record of recordsOf(batch)) {
    const { name, attributes } = record;
    // Senders cannot set this attribute, so they cannot have text printed as a finding.
    const body = name === FINDING_EVENT && attributes.has("spanwatch.finding.id") && record.body;
    if (isObject(body) || name === COVERAGE_EVENT) others--;
    if (isObject(body)) lines.push(describeResult(body, attributes.string("spanwatch.finding.trace_url")));
    else if (verbosity !== "basic") {
      const columns = [name || record.kind, record.traceId, record.spanId, attributes.string("spanwatch.status")];
      lines.push(printable(columns.filter(Boolean).join(" ")));
    }
  }
  if (others > 0) lines.push(`${batch.signal}: ${others} ${NOUNS[batch.signal]}${others === 1 ? "" : "s"}`);
  if (verbosity === "detailed") lines.push(printable(toOtlpJson(batch)));
  return lines.map((line) => `${line}\n`).join("");
}
