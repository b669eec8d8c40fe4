import fc from "fast-check";
import { expect, test } from "vitest";
import { plainFold } from "../../test/fuzz/pattern.ts";
import { fold, isFoldedButForAscii } from "./fold.ts";

const lowerAscii = (text) => text.replaceAll(/[A-Z]/g, (letter) => letter.toLowerCase());
const isWrong = (text) =>
  fold(text) !== plainFold(text) || (isFoldedButForAscii(text) && plainFold(text) !== lowerAscii(text));

const characters = [];
for (let codePoint = 0; codePoint <= 0x10ffff; codePoint++) {
  const character = String.fromCodePoint(codePoint);
  if (!/[\p{Cn}\p{Co}]/u.test(character)) characters.push(character);
}

test("the shortcuts agree with plain folding on every assigned character", () => {
  expect(characters.filter(isWrong)).toEqual([]);
});

test("no character that composes with the one before it, or that is reordered, counts as folded", () => {
  const composing = characters.flatMap((character) => Array.from(character.normalize("NFD")).slice(1));
  // U+0345 has the highest combining class, so every other combining character moves before it.
  const reordered = characters.filter((character) => !`\u0345${character}`.normalize("NFD").startsWith("\u0345"));
  expect([...composing, ...reordered].filter(isFoldedButForAscii)).toEqual([]);
});

test("the shortcuts agree with plain folding on mixed text", () => {
  const unit = fc.constantFrom(...Array.from("aAIΣσςßẞİǰᏣꮳ𐐀я😀가 \u0301\u0307\u0345\u11a8\ufe0f\ud83d"));
  const agrees = fc.property(fc.string({ unit }), (text) => !isWrong(text));
  expect(fc.defaultReportMessage(fc.check(agrees, { seed: 1, numRuns: 3000 }))).toBeUndefined();
});

test.each(["It’s “Fine” — really", "Done ✅ ❤️ 🚀", "日本語です。", "café привет"])("%s needs no folding", (text) => {
  expect(isFoldedButForAscii(text)).toBe(true);
});
