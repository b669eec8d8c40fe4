/**
 * Turns the tree into plain values, led by the JSON Schema of the settings. That is what lets a string setting keep its
 * text, a path start from its own file, and a misspelt key be compared with its neighbours.
 */
import { resolve } from "node:path";
import type { z } from "zod";
import { suggest } from "../core/text/nearest.ts";
import { entriesOf, located, type Node } from "./tree.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const REDACTED = "[REDACTED]";

export class Shaper {
  readonly problems: string[] = [];
  readonly notices: string[] = [];
  readonly #hidesSecrets: boolean;

  constructor(hidesSecrets: boolean) {
    this.#hidesSecrets = hidesSecrets;
  }

  /** Fills in defaults, and leaves out unknown and ignored keys. Checking the values is left to the schema itself. */
  shape(node: Node, given: JsonSchema, path: PropertyKey[] = []): unknown {
    const schema = branchFor(node, given);
    if (typeof schema.notice === "string") {
      this.notices.push(located(node.place, path, schema.notice));
      return undefined;
    }
    const { value } = node;
    if (schema.type === "string" && node.text !== undefined) return this.#text(node.text, node, schema);
    if (value instanceof Map || (value === null && schema.type === "object")) return this.#map(node, schema, path);
    if (!Array.isArray(value)) return value ?? undefined;
    return value.map((item, index) => this.shape(item, asSchema(schema.items), [...path, index]));
  }

  #text(text: string, { place }: Node, schema: JsonSchema): string {
    if (schema.format === "path" && text !== "") return resolve(place.directory, text);
    if (!this.#hidesSecrets) return text;
    return schema.writeOnly ? REDACTED : text.replace(/(?<=^\w+:\/\/)[^/]*@/, "REDACTED@");
  }

  #map(node: Node, schema: JsonSchema, path: PropertyKey[]): Record<string, unknown> {
    const known = new Map(Object.entries(schema.properties ?? {}));
    const shaped = new Map<string, unknown>();
    for (const [key, entry] of entriesOf(node)) {
      const entrySchema = known.get(key) ?? schema.additionalProperties;
      if (entrySchema === false) {
        this.problems.push(located(entry.place, path, `unknown key "${key}"; ${suggest(key, [...known.keys()])}`));
      } else {
        shaped.set(key, this.shape(entry, asSchema(entrySchema), [...path, key]));
      }
    }
    for (const [key, entrySchema] of known) {
      const fallback = asSchema(entrySchema).default;
      if (shaped.get(key) !== undefined || fallback === undefined) continue;
      shaped.set(key, this.shape(nodeOf(fallback, node), asSchema(entrySchema), [...path, key]));
    }
    return Object.fromEntries([...shaped].filter(([, value]) => value !== undefined));
  }
}

function asSchema(schema: unknown): JsonSchema {
  return typeof schema === "object" ? (schema as JsonSchema) : {};
}

function branchFor({ value }: Node, schema: JsonSchema): JsonSchema {
  const wanted = value instanceof Map || value === null ? "object" : Array.isArray(value) ? "array" : "string";
  return schema.anyOf?.find(({ type }) => type === wanted) ?? schema;
}

function nodeOf(value: unknown, parent: Node): Node {
  const { place } = parent;
  if (Array.isArray(value)) return { place, value: value.map((item) => nodeOf(item, parent)) };
  if (typeof value === "string") return { place, value, text: value };
  if (typeof value !== "object" || value === null) return { place, value: value as number | boolean | null };
  return { place, value: new Map(Object.entries(value).map(([key, item]) => [key, nodeOf(item, parent)])) };
}
