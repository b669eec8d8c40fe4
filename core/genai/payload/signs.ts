/** What a piece of text shows of having been withheld, cut or mangled. */
import type { Gap } from "../observation.ts";

const LONGEST_PLACEHOLDER = 256;
const PLACEHOLDER = new RegExp(
  `^(?:${[
    "__REDACTED__|<REDACTED>|\\[REDACTED\\]|readacted|redacted-by-litellm",
    "<elided>|<replaced>|<not specified>|<not serializable>|<not serializable object of type: [^>]*>",
    "<fully masked due to failed mask function>|\\[Scrubbed due to [^\\]]*\\]|@@@langfuseMedia:[^@]*@@@",
  ].join("|")})$`,
);

/** A model can print any of these, so only the whole text counts. */
export function isPlaceholder(text: unknown): boolean {
  return typeof text === "string" && text.length <= LONGEST_PLACEHOLDER && PLACEHOLDER.test(text);
}

const LONGEST_CUT_MARKER = 96;
const CUT_MARKER = /(?:\.\.\.|…)?\[(?:TRUNCATED[^\]]*|truncated|\.\.\.[^\]]* truncated \.\.\.)\]$|…\[\d+ chars\]$/;

/** The length of the note that an emitter put at the end of text that it cut, or 0. */
export function cutMarkerLength(text: string): number {
  return text.endsWith("]") ? (CUT_MARKER.exec(text.slice(-LONGEST_CUT_MARKER))?.[0].length ?? 0) : 0;
}

export const CUSTOMARY_LENGTH_LIMITS: readonly number[] = [
  256, 512, 1000, 1024, 2000, 2048, 4000, 4095, 4096, 5000, 8000, 8191, 8192, 10_000, 12_000, 16_000, 16_383, 16_384,
  20_000, 32_000, 32_766, 32_767, 32_768, 50_000, 61_440, 64_000, 65_535, 65_536, 100_000, 131_072, 262_144,
];

/** SDKs count a length in UTF-16 units, in bytes or in code points. */
export function lengthsOf(text: string): number[] {
  const bytes = Buffer.byteLength(text);
  if (bytes === text.length) return [bytes];
  let codePoints = text.length;
  for (let index = 0; index < text.length; index++) if ((text.charCodeAt(index) & 0xfc00) === 0xdc00) codePoints--;
  return [text.length, bytes, codePoints];
}

/** @param limits absent for text from inside JSON that parsed whole, which no SDK has cut */
export function gapIn(text: string, limits: ReadonlySet<number> | undefined): Gap | undefined {
  if (isPlaceholder(text)) return "content_redacted";
  if (cutMarkerLength(text) > 0) return "truncated";
  if (limits && lengthsOf(text).some((length) => limits.has(length))) return "possibly_truncated";
  return text.includes("\uFFFD") || !text.isWellFormed() ? "invalid_text" : undefined;
}
