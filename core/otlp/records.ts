/** Counting and dividing the records of a checked batch, of any signal. */
import { Fields } from "./fields.ts";
import { ENVELOPE } from "./schema.ts";
import { type Edit, splice } from "./splice.ts";

export function countRecords(bytes: Buffer): number {
  let count = 0;
  for (const byResource = new Fields(bytes); byResource.seek(ENVELOPE.groups);) {
    for (const byScope = byResource.inner(); byScope.seek(ENVELOPE.members);) {
      for (const records = byScope.inner(); records.seek(ENVELOPE.members);) count++;
    }
  }
  return count;
}

/** The batch with only the records from index `from` up to `to`, and without the groups that this leaves empty. */
export function sliceRecords(bytes: Buffer, from: number, to: number): Buffer {
  const edits: Edit[] = [];
  let index = 0;
  const keepsAny = (fields: Fields, number: number, depth: number): boolean => {
    let isAnyKept = false;
    while (fields.seek(number)) {
      const isKept = depth === 0 ? index >= from && index < to : keepsAny(fields.inner(), ENVELOPE.members, depth - 1);
      if (depth === 0) index++;
      if (isKept) isAnyKept = true;
      else edits.push({ at: fields.at, kind: "remove" });
    }
    return isAnyKept;
  };
  keepsAny(new Fields(bytes), ENVELOPE.groups, 2);
  return splice(bytes, edits);
}
