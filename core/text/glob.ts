/** A test for names, in whose patterns `*` stands for any text. */
export function anyGlob(patterns: readonly string[]): (name: string) => boolean {
  const globs = patterns.map((pattern) => pattern.split("*"));
  return (name) => globs.some((parts) => matchesParts(name, parts));
}

// Not a regular expression, whose backtracking a sender's name could make slow.
function matchesParts(name: string, parts: string[]): boolean {
  const [first = "", ...middle] = parts;
  const last = middle.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, from);
    if (found === -1) return false;
    from = found + part.length;
  }
  return name.length - last.length >= from && name.endsWith(last);
}
