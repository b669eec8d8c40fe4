/** Probes for decoded data of unknown shape. */
import { isObject } from "../../text/json.ts";
import { bytesAsText } from "./decoder.ts";

export type Data = Record<string, unknown>;

const LONGEST_LABEL = 256;

/** An id or a name, without the JSON quotes that some emitters leave on it. */
export function label(value: unknown): string | undefined {
  const text = typeof value === "number" || typeof value === "bigint" ? String(value) : bytesAsText(value);
  if (typeof text !== "string") return undefined;
  const bare = text.length > 1 && text.startsWith('"') && text.endsWith('"') ? text.slice(1, -1) : text;
  return bare.slice(0, LONGEST_LABEL) || undefined;
}

/** Booleans often arrive as words. */
export function flag(value: unknown): boolean | undefined {
  const word = typeof value === "boolean" ? String(value) : label(value)?.toLowerCase();
  return word === "true" || (word === "false" ? false : undefined);
}

export function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), value);
}

/** The first of these members that is there, though it be null. */
export function member(object: Data, keys: readonly string[]): unknown {
  for (const key of keys) if (object[key] !== undefined) return object[key];
  return undefined;
}

export function listOf(value: unknown): unknown[] {
  if (value === undefined || value === null) return [];
  return Array.isArray(value) ? value : [value];
}

/** The string values, depth first and by sorted key, so that the order in which they were written does not matter. */
export function stringsIn(root: unknown, skips?: (key: string, owner: Data) => boolean): string[] {
  const strings: string[] = [];
  const visit = (value: unknown): void => {
    if (Array.isArray(value)) for (const item of value) visit(item);
    else if (isObject(value)) {
      for (const key of Object.keys(value).toSorted()) if (!skips?.(key, value)) visit(value[key]);
    } else {
      const text = bytesAsText(value);
      if (typeof text === "string") strings.push(text);
    }
  };
  visit(root);
  return strings;
}
