import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const MANIFEST = createRequire(import.meta.url).resolve("spanwatch/package.json");

/** A file that ships with spanwatch. */
export function packagePath(file: string): string {
  return join(dirname(MANIFEST), file);
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(MANIFEST, "utf8")) as { version: string }).version;
}
