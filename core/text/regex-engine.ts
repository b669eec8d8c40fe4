/** The one place that loads RE2. Patterns always ignore case, and offsets count bytes of UTF-8. */
import { createRequire } from "node:module";
import type NativeRe2 from "re2";
import type * as Re2js from "re2js";

export interface RegexEngine {
  name: "re2" | "re2js";
  /** Finds the first match at or after `from`. @throws on a pattern that RE2 does not accept. */
  compile(pattern: string): (text: Buffer, from: number) => [start: number, end: number] | undefined;
  /** Finds, in one pass, the indexes of the patterns that match anywhere. @throws if they are too many for one set. */
  compileSet(patterns: readonly string[]): (text: Buffer) => number[];
}

/** The states that a set may cache. The starter pack outgrows the default, 8 MiB, on ordinary answers. */
const PORTABLE_SET_BYTES = 32 * 1024 * 1024;

const require = createRequire(import.meta.url);
let preferred: RegexEngine | undefined;

/** The native addon, or the slower JavaScript port where the addon could not be installed. */
export function regexEngine(): RegexEngine {
  try {
    return (preferred ??= nativeEngine());
  } catch {
    return (preferred = portableEngine());
  }
}

function nativeEngine(): RegexEngine {
  const RE2 = require("re2") as typeof NativeRe2;
  return {
    name: "re2",
    compile(pattern) {
      const regex = new RE2(pattern, "giu");
      return (text, from) => {
        regex.lastIndex = from;
        const match = regex.exec(text);
        return match ? [match.index, match.index + match[0].length] : undefined;
      };
    },
    compileSet(patterns) {
      const set = new RE2.Set(patterns, "iu");
      return (text) => set.match(text);
    },
  };
}

export function portableEngine(): RegexEngine {
  const { RE2JS, RE2Set } = require("re2js") as typeof Re2js;
  return {
    name: "re2js",
    compile(pattern) {
      const regex = RE2JS.compile(pattern, RE2JS.CASE_INSENSITIVE);
      return (text, from) => {
        const matcher = regex.matcher(text);
        return matcher.find(from) ? [matcher.start(), matcher.end()] : undefined;
      };
    },
    compileSet(patterns) {
      const set = new RE2Set(RE2Set.UNANCHORED, RE2JS.CASE_INSENSITIVE, PORTABLE_SET_BYTES);
      for (const pattern of patterns) set.add(pattern);
      set.compile();
      return (text) => set.match(text);
    },
  };
}
