import { distance } from "fastest-levenshtein";

const MOST_LISTED = 12;

/** The end of a message about a name that does not exist. A far-fetched guess would mislead, so then it lists names. */
export function suggest(name: string, valid: readonly string[]): string {
  const typed = name.toLowerCase();
  const byDistance = valid.toSorted((a, b) => distance(typed, a) - distance(typed, b));
  const likely = byDistance.find((other) => isAlike(typed, other));
  if (likely !== undefined) return `did you mean "${likely}"?`;
  if (valid.length === 0) return "nothing is valid here";
  return `expected one of ${byDistance.slice(0, MOST_LISTED).join(", ")}${valid.length > MOST_LISTED ? ", ..." : ""}`;
}

function isAlike(typed: string, other: string): boolean {
  return distance(typed, other) <= Math.max(2, other.length / 3) || (typed.length > 3 && other.includes(typed));
}
