/** The Collector's `${env:NAME}`, `${NAME}`, `${env:NAME:-fallback}`, `${file:path}` and `$$`. */
import { resolve } from "node:path";
import { messageOf, UserError } from "../core/base/errors.ts";
import { readUserText } from "../core/base/files.ts";
import { located, type Node, parseTree, type Place } from "./tree.ts";

/** A reference may hold one more in its fallback. */
const REFERENCE = String.raw`\$\{((?:[^{}]|\{[^{}]*\})*)\}`;
const WHOLE_VALUE = new RegExp(`^${REFERENCE}$`);
const ANYWHERE = new RegExp(String.raw`\$\$|${REFERENCE}`, "g");
const VARIABLE = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s;
const MOST_DEPTH = 8;

export function expand(node: Node, warn: (warning: string) => void): Node {
  const { value, place } = node;
  if (value instanceof Map) {
    return { ...node, value: new Map(Array.from(value, ([key, entry]) => [key, expand(entry, warn)])) };
  }
  if (Array.isArray(value)) return { ...node, value: value.map((item) => expand(item, warn)) };
  if (typeof value !== "string" || !value.includes("$")) return node;

  const text = expandText(value, place, warn, 0);
  return { place, text, value: WHOLE_VALUE.test(value) ? valueOf(text, value, place) : text };
}

function expandText(text: string, place: Place, warn: (warning: string) => void, depth: number): string {
  if (depth > MOST_DEPTH) throw new UserError(located(place, [], "a ${...} reference leads back to itself"));
  return text.replaceAll(ANYWHERE, (_, reference?: string) =>
    reference === undefined ? "$" : expandText(lookUp(reference, place, warn), place, warn, depth + 1),
  );
}

function lookUp(reference: string, place: Place, warn: (warning: string) => void): string {
  if (reference.startsWith("file:")) {
    try {
      return readUserText(resolve(place.directory, reference.slice("file:".length))).replace(/\r?\n$/, "");
    } catch (cause) {
      throw new UserError(located(place, [], messageOf(cause)), { cause });
    }
  }
  const [, name, fallback] = VARIABLE.exec(reference) ?? [];
  if (name === undefined) {
    throw new UserError(
      located(place, [], "expected ${env:NAME}, ${env:NAME:-fallback} or ${file:path}; write $$ for a $"),
    );
  }
  const value = process.env[name] ?? fallback;
  if (value === undefined) warn(located(place, [], `the environment variable ${name} is not set`));
  return value ?? "";
}

/** A reference that fills a whole value is read as YAML, so that it can give a number, a list or a map. */
function valueOf(text: string, reference: string, { source, line, directory }: Place): Node["value"] {
  try {
    return parseTree(text, `${source}:${line}: ${reference.replace(/:-.*/s, "}")}`, directory).value;
  } catch {
    // Then it is plain text, as tokens and passwords often are.
    return text;
  }
}
