import { printable } from "../base/printable.ts";
import { isObject } from "../text/json.ts";

const MATCHES_SHOWN = 5;

/** A result's public record as a few lines for a person. */
export function describeResult(record: Readonly<Record<string, unknown>>, traceUrl?: string): string {
  const text = (key: string): string => (typeof record[key] === "string" ? record[key] : "");
  const heading = [text("status"), text("severity") && `[${text("severity")}]`, `${text("detector")}:`];
  const details = {
    service: text("service"),
    trace: traceUrl ?? (text("trace_id") && `${text("trace_id")}  span ${text("span_id")}`),
    where: text("source"),
    matches: describeMatches(record.matches),
    reason: text("summary") && text("reason_code"),
    id: text("finding_id"),
  };
  return [
    [...heading, text("summary") || `could not judge (${text("reason_code")})`].filter(Boolean).join(" "),
    ...Object.entries(details).flatMap(([label, value]) => (value ? `  ${label.padEnd(8)} ${value}` : [])),
    "",
  ]
    .map(printable)
    .join("\n");
}

function describeMatches(matches: unknown): string {
  const all = Array.isArray(matches) ? matches.filter(isObject) : [];
  const shown = all
    .slice(0, MATCHES_SHOWN)
    .map(({ rule_id, start, end }) => `${String(rule_id)} at ${Number(start)}-${Number(end)}`);
  return [...shown, ...(all.length > shown.length ? [`and ${all.length - shown.length} more`] : [])].join(", ");
}
