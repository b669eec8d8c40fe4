import type { Inspected } from "../core/detect/runner.ts";
import { resultAttributes } from "../core/finding/attributes.ts";
import type { Request } from "../core/otlp/request.ts";
import { fieldNumber, MESSAGES } from "../core/otlp/schema.ts";
import { type Edit, splice } from "../core/otlp/splice.ts";
import { recordsOf } from "../core/otlp/view.ts";
import { encodeAttributes } from "../core/otlp/write.ts";
import type { Branch } from "./graph.ts";

const ATTRIBUTES_FIELD = {
  span: fieldNumber(MESSAGES.Span, "attributes"),
  log: fieldNumber(MESSAGES.LogRecord, "attributes"),
};
const EVIDENCE_PREFIX = "spanwatch.evidence.";

/** The request as one pipeline sends it on: with its detectors' results, without forged ones, and edited. One splice. */
export function rewrite(request: Request, records: readonly Inspected[], { detectors, editors }: Branch): Buffer {
  const edits: Edit[] = [];
  for (const { at, key, isAttribute } of request.reserved) {
    if (isAttribute && !key.startsWith(EVIDENCE_PREFIX)) edits.push({ at, kind: "remove" });
  }
  for (const { at, source, results, outputSha256 } of records) {
    const own = results.filter((result) => detectors.some(({ id }) => id === result.detector));
    if (own.length === 0) continue;
    const payload = encodeAttributes(ATTRIBUTES_FIELD[source.kind], resultAttributes(own, outputSha256));
    edits.push({ at, kind: "append", payload });
  }
  for (const record of editors.length > 0 ? recordsOf(request) : []) {
    for (const editor of editors) for (const edit of editor(record)) edits.push(edit);
  }
  return splice(request.bytes, edits);
}
