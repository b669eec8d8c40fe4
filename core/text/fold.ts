import { caseFold } from "unicode-case-folding";

/** NFKC, then full case folding: the form that rules match and that their offsets count. */
export function fold(text: string): string {
  return caseFold(text.normalize("NFKC"));
}

// Whatever folding changes, and whatever NFKC may join to the character before it: marks and Hangul jamo, and the
// Kirat Rai vowel signs, which are letters.
const UNSTABLE =
  /(?![A-Z])[\p{Changes_When_NFKC_Casefolded}\p{Changes_When_Casefolded}\p{M}\u1100-\u11ff\u{16d63}-\u{16d6a}]/u;
const NOT_ASCII = /[^\0-\x7f]+/g;

/** Whether folding would change nothing but the case of ASCII letters. It errs towards "no". */
export function isFoldedButForAscii(text: string): boolean {
  NOT_ASCII.lastIndex = 0;
  for (let run = NOT_ASCII.exec(text); run !== null; run = NOT_ASCII.exec(text)) {
    if (UNSTABLE.test(run[0]) || fold(run[0]) !== run[0]) return false;
  }
  return true;
}
