/** A config as a tree in which every value knows where it was written. */
import { type Document, isAlias, isMap, isScalar, isSeq, LineCounter, parseAllDocuments, type YAMLError } from "yaml";
import { UserError } from "../core/base/errors.ts";

export interface Place {
  /** A file, or the option that gave the text. */
  source: string;
  line: number;
  /** What relative paths start from. */
  directory: string;
}

export type Scalar = string | number | boolean | null;

export interface Node {
  value: Map<string, Node> | Node[] | Scalar;
  /** As written. A setting that is a string takes this, so that `0123` and `1.0` stay what they are. */
  text?: string;
  place: Place;
}

export function located({ source, line }: Place, path: readonly PropertyKey[], message: string): string {
  return `${source}:${line}: ${path.length > 0 ? `${path.join("::")}: ` : ""}${message}`;
}

/** Aliases can double a document with each line. */
const MOST_NODES = 200_000;
const MOST_DEPTH = 100;

const QUOTE_IT = "put the value in quotes if it is meant as text";
const CURED_BY_QUOTES = new Set([
  "BAD_SCALAR_START",
  "BLOCK_AS_IMPLICIT_KEY",
  "TAG_RESOLVE_FAILED",
  "UNEXPECTED_TOKEN",
]);

/** In indentation or after a key, where YAML would take it for part of a word. */
const STRAY_NO_BREAK_SPACE = /^ *(?:[^#"'\n]*:)?\u00a0/m;

export function parseTree(text: string, source: string, directory: string): Node {
  // YAML ends a line at a lone CR too, and the parser does not.
  const yaml = text.replaceAll(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(yaml, { lineCounter, prettyErrors: false });
  const placeAt = (offset = 0): Place => ({ source, line: lineCounter.linePos(offset).line || 1, directory });
  const stray = yaml.search(STRAY_NO_BREAK_SPACE);
  if (stray !== -1) {
    throw new UserError(located(placeAt(stray), [], "holds a no-break space, as pasted text may; type a plain space"));
  }
  // An unknown tag is only a warning, and would turn the password !abc into empty text.
  const [error] = documents.flatMap(({ errors, warnings }) => [
    ...errors,
    ...warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ]);
  if (error) throw new UserError(located(placeAt(error.pos[0]), [], `not valid YAML: ${explain(error)}`));
  const [document, second] = documents.filter(hasContent);
  if (second) {
    throw new UserError(
      located(placeAt(second.range[0]), [], "a config is one YAML document, and a second starts here"),
    );
  }
  if (!document) return { place: placeAt(), value: null };

  let nodes = 0;
  const convert = (node: unknown, place: Place, depth: number): Node => {
    if (++nodes > MOST_NODES || depth > MOST_DEPTH)
      throw new UserError(located(place, [], "is too large or refers to itself"));
    const placeOf = (part: unknown): Place => placeAt((part as { range?: number[] } | null)?.range?.[0]);
    if (isAlias(node)) {
      const target = node.resolve(document);
      if (!target) throw new UserError(located(place, [], `no anchor is defined for this *alias; ${QUOTE_IT}`));
      return convert(target, place, depth + 1);
    }
    if (isSeq(node)) return { place, value: node.items.map((item) => convert(item, placeOf(item), depth + 1)) };
    if (isScalar(node) && node.value !== null) return { place, value: node.value as Scalar, text: node.source };
    if (!isMap(node)) return { place, value: null };

    const entries = new Map<string, Node>();
    const inherited: Node[] = [];
    for (const pair of node.items) {
      const key = convert(pair.key, place, depth + 1).text ?? "";
      const value = convert(pair.value, placeOf(pair.key), depth + 1);
      if (key === "<<") inherited.push(...(Array.isArray(value.value) ? value.value : [value]));
      else mergeEntries(entries, nest(key.split("::"), value));
    }
    for (const { value, place: mergePlace } of inherited) {
      if (!(value instanceof Map)) throw new UserError(located(mergePlace, [], '"<<" takes a map or a list of maps'));
      for (const [key, entry] of value) if (!entries.has(key)) entries.set(key, entry);
    }
    return { place, value: entries };
  };
  return convert(document.contents, placeAt(), 0);
}

function hasContent({ contents }: Document): boolean {
  return contents !== null && !(isScalar(contents) && contents.value === null);
}

function explain({ code, message }: YAMLError): string {
  if (code === "BAD_DQ_ESCAPE") return "a backslash starts an escape inside double quotes; use single quotes";
  if (code === "DUPLICATE_KEY") return "this key is repeated";
  // After a colon the parser quotes the text, which may be a secret.
  const problem = message.replace(/: .*/s, "");
  return CURED_BY_QUOTES.has(code) ? `${problem}; check the indentation, or ${QUOTE_IT}` : problem;
}

/** Wraps a value in one map for each key. */
export function nest(keys: readonly string[], leaf: Node): Node {
  return keys.reduceRight((node, key): Node => ({ place: leaf.place, value: new Map([[key, node]]) }), leaf);
}

/** Maps are merged, and anything else is replaced by the later value. */
export function merge(earlier: Node | undefined, later: Node): Node {
  if (!(earlier?.value instanceof Map && later.value instanceof Map)) return later;
  const entries = new Map(earlier.value);
  mergeEntries(entries, later);
  return { place: earlier.place, value: entries };
}

function mergeEntries(entries: Map<string, Node>, later: Node): void {
  for (const [key, node] of entriesOf(later)) entries.set(key, merge(entries.get(key), node));
}

export function entriesOf(node: Node | undefined): Map<string, Node> {
  return node?.value instanceof Map ? node.value : new Map();
}

/** Where the value at `path` was written or, if it is absent, the nearest block around it. */
export function placeOf(root: Node, path: readonly PropertyKey[]): Place {
  let node = root;
  for (const key of path) {
    const child = Array.isArray(node.value) ? node.value[Number(key)] : entriesOf(node).get(String(key));
    if (child === undefined) break;
    node = child;
  }
  return node.place;
}
