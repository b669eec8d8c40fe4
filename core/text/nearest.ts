import { closest } from "fastest-levenshtein";

/** The end of a message about a name that does not exist. */
export function suggest(name: string, valid: readonly string[]): string {
  return valid.length === 0 ? "nothing is valid here" : `did you mean "${closest(name.toLowerCase(), valid)}"?`;
}
