import { Fields } from "./fields.ts";
import type { Batch } from "./request.ts";
import { SCALAR_READERS } from "./scalars.ts";
import { type FieldType, MESSAGES, type MessageType, REQUEST_TYPES } from "./schema.ts";

type JsonObject = Record<string, unknown>;

/** One line of OTLP/JSON. JSON has no place for fields that this version does not know, so they are left out. */
export function toOtlpJson({ signal, bytes }: Batch): string {
  return JSON.stringify(decodeInto({}, new Fields(bytes), REQUEST_TYPES[signal]));
}

function decodeInto(object: JsonObject, fields: Fields, type: MessageType): JsonObject {
  while (fields.next()) {
    const field = type.byNumber[fields.number];
    if (field === undefined) continue;
    // The members of a value exclude each other, and the last one counts.
    if (type === MESSAGES.AnyValue) for (const key in object) if (key !== field.name) delete object[key];
    if (field.repeated) appendItems((object[field.name] ??= []) as unknown[], fields, field);
    else object[field.name] = decodeField(fields, field, object[field.name]);
  }
  return object;
}

function appendItems(items: unknown[], fields: Fields, field: FieldType): void {
  if (fields.wireType === field.wireType) items.push(decodeField(fields, field, undefined));
  else while (fields.pos < fields.end) items.push(SCALAR_READERS[field.scalar!](fields));
}

/** A message that comes twice is merged into the earlier one. */
function decodeField(fields: Fields, field: FieldType, earlier: unknown): unknown {
  if (field.message) return decodeInto((earlier ?? {}) as JsonObject, fields.inner(), field.message);
  return SCALAR_READERS[field.scalar!](fields);
}
