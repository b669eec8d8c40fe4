import { visit } from "jsonc-parser";

/** Makes each repeated key of well-formed JSON distinct, so that parsing keeps every value. `bareKey` undoes it. */
export function withDistinctKeys(text: string): string {
  const openObjects: Set<string>[] = [];
  let distinct = "";
  let copiedTo = 0;
  visit(text, {
    onObjectBegin: () => void openObjects.push(new Set()),
    onObjectEnd: () => void openObjects.pop(),
    onObjectProperty(key, offset, length) {
      const keys = openObjects.at(-1)!;
      if (keys.size < keys.add(key).size) return;
      const closingQuote = offset + length - 1;
      distinct += `${text.slice(copiedTo, closingQuote)}\\u0000${offset}`;
      copiedTo = closingQuote;
    },
  });
  return distinct + text.slice(copiedTo);
}

export function bareKey(key: string): string {
  return key.split("\0", 1)[0]!;
}
