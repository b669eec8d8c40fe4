/** Attribute keys with wildcards or indexes in them. */
import type { Attributes, Value } from "../otlp/value.ts";
import { matchesGlob } from "../text/glob.ts";

export function keysLike(attributes: Attributes, pattern: string): string[] {
  if (!pattern.includes("*")) return attributes.has(pattern) ? [pattern] : [];
  return [...attributes.keys()].filter((key) => matchesGlob(pattern, key));
}

/** The first value that is there and not null, and the pattern that found it. */
export function firstOf(attributes: Attributes, patterns: readonly string[]): [Value, string] | undefined {
  for (const pattern of patterns) {
    for (const key of keysLike(attributes, pattern)) {
      const value = attributes.get(key);
      if (value !== null && value !== undefined) return [value, pattern];
    }
  }
  return undefined;
}

interface Branch {
  value?: unknown;
  children: Map<string, Branch>;
}

const INDEX = /^\d+$/;
const MOST_SEGMENTS = 16;

/**
 * Builds the list that keys such as `<prefix>.0.tool_calls.1.name` spell out.
 * @param fillers segments that add no level
 */
export function unflatten(attributes: Attributes, prefix: string, fillers: readonly string[] = []): unknown {
  const start = `${prefix}.`;
  let root: Branch | undefined;
  for (const key of attributes.keys()) {
    if (!key.startsWith(start)) continue;
    const segments = key.slice(start.length).split(".", MOST_SEGMENTS);
    if (!INDEX.test(segments[0]!)) continue;
    let branch: Branch = (root ??= { children: new Map() });
    for (const segment of segments) {
      if (fillers.includes(segment)) continue;
      const child: Branch = branch.children.get(segment) ?? { children: new Map() };
      branch.children.set(segment, child);
      branch = child;
    }
    branch.value = attributes.get(key);
  }
  return root && grow(root);
}

function grow({ value, children }: Branch): unknown {
  if (children.size === 0) return value;
  const entries = Array.from(children, ([key, child]) => [key, grow(child)] as const);
  const grown = entries.every(([key]) => INDEX.test(key))
    ? entries.toSorted(([a], [b]) => Number(a) - Number(b)).map(([, item]) => item)
    : Object.fromEntries(entries);
  return value === undefined ? grown : [value, grown].flat();
}
