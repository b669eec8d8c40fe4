/** The Collector's `${env:NAME}`, `${NAME}`, `${env:NAME:-fallback}`, `${file:path}` and `$$`. */
import { dirname, resolve } from "node:path";
import { messageOf, UserError } from "../core/base/errors.ts";
import { readUserText } from "../core/base/files.ts";
import { located, type Node, parseTree, type Place } from "./tree.ts";

type Warn = (warning: string) => void;
/** What a reference stands for, before its own references are expanded. */
type Found = Omit<Place, "line"> & { text: string };

const MOST_DEPTH = 8;
/** Braces that pair up, since a reference may hold others in its fallback or its path. */
const BALANCED = Array.from({ length: MOST_DEPTH }).reduce<string>((inner) => `(?:[^{}]|\\{${inner}\\})*`, "[^{}]*");
const REFERENCE = String.raw`\$\{(${BALANCED})\}`;
const WHOLE_VALUE = new RegExp(`^${REFERENCE}$`);
const ANYWHERE = new RegExp(String.raw`\$\$|${REFERENCE}`, "g");
const VARIABLE = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s;

export function expand(node: Node, warn: Warn, depth = 0): Node {
  const { value, place } = node;
  if (value instanceof Map) {
    return { ...node, value: new Map(Array.from(value, ([key, entry]) => [key, expand(entry, warn, depth)])) };
  }
  if (Array.isArray(value)) return { ...node, value: value.map((item) => expand(item, warn, depth)) };
  if (typeof value !== "string" || !value.includes("$")) return node;

  const reference = WHOLE_VALUE.exec(value)?.[1];
  if (reference === undefined) {
    const text = expandText(value, place, warn, depth);
    return { place, text, value: text };
  }
  // It is read as YAML too, so that it can give a number, a list or a map. A string setting takes the text.
  const found = lookUp(reference, place, warn, depth);
  const tree = parseOrKeep(found, place);
  const text = expandText(found.text, place, () => {}, depth + 1);
  return { place, text, value: expand(tree, warn, depth + 1).value };
}

/** The opposite of expansion. */
export function escapeText(text: string): string {
  return text.replaceAll(/\$(?=[${])/g, "$$$$");
}

function expandText(text: string, place: Place, warn: Warn, depth: number): string {
  return text.replaceAll(ANYWHERE, (_, reference?: string) =>
    reference === undefined ? "$" : expandText(lookUp(reference, place, warn, depth).text, place, warn, depth + 1),
  );
}

function lookUp(reference: string, place: Place, warn: Warn, depth: number): Found {
  const mistake = (message: string): UserError => new UserError(located(place, [], message));
  if (depth > MOST_DEPTH) throw mistake("a ${...} reference leads back to itself");
  if (reference.startsWith("file:")) {
    const path = resolve(place.directory, expandText(reference.slice("file:".length), place, warn, depth + 1));
    try {
      return { text: readUserText(path).replace(/\r?\n$/, ""), source: path, directory: dirname(path) };
    } catch (error) {
      throw mistake(messageOf(error));
    }
  }
  const [, name, fallback] = VARIABLE.exec(reference) ?? [];
  if (name === undefined)
    throw mistake("expected ${env:NAME}, ${env:NAME:-fallback} or ${file:path}; write $$ for a $");
  const text = process.env[name] ?? fallback;
  if (text === undefined) warn(located(place, [], `the environment variable ${name} is not set`));
  return { text: text ?? "", source: `${place.source}:${place.line}: \${env:${name}}`, directory: place.directory };
}

function parseOrKeep({ text, source, directory }: Found, place: Place): Node {
  try {
    const tree = parseTree(text, source, directory);
    return typeof tree.value === "string" ? { ...tree, place } : tree;
  } catch {
    // Then it is plain text, as tokens and passwords often are.
    return { place, value: text };
  }
}
