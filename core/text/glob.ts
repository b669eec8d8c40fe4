/** `*` stands for any text. It is not made a regular expression, whose backtracking a sender's name could make slow. */
export function matchesGlob(pattern: string, name: string): boolean {
  const star = pattern.indexOf("*");
  if (star === -1) return name === pattern;
  if (!name.startsWith(pattern.slice(0, star))) return false;
  const middle = pattern.slice(star + 1).split("*");
  const last = middle.pop()!;
  let position = star;
  for (const piece of middle) {
    position = name.indexOf(piece, position);
    if (position === -1) return false;
    position += piece.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}

export function anyGlob(patterns: readonly string[]): (name: string) => boolean {
  return (name) => patterns.some((pattern) => matchesGlob(pattern, name));
}
