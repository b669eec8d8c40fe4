import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { readUserText } from "../core/base/files.ts";
import { packagePath } from "../tasks/package.ts";

export interface Corpus {
  name: string;
  texts: string[];
}

const PARAGRAPHS_IN_AN_ANSWER = 5;

/** Real answers, as JSON lines with a `text`. Without any, the manual's own prose stands in. */
export function loadCorpus(given: string[]): Corpus {
  const files = given.length > 0 ? given : filesIn(packagePath("../shared/data"), /^benign-.*\.jsonl$/);
  if (files.length > 0) {
    const lines = files.flatMap((file) => readUserText(file).split("\n")).filter((line) => line.trim() !== "");
    return {
      name: `${lines.length} real answers`,
      texts: lines.map((line) => (JSON.parse(line) as { text: string }).text),
    };
  }
  const paragraphs = filesIn(packagePath("docs"), /\.md$/).flatMap((file) => readUserText(file).split("\n\n"));
  const texts = paragraphs.map((_, index) => paragraphs.slice(index, index + PARAGRAPHS_IN_AN_ANSWER).join("\n\n"));
  return { name: "the manual's prose (name real answers with --corpus)", texts };
}

function filesIn(directory: string, name: RegExp): string[] {
  const entries = existsSync(directory) ? readdirSync(directory) : [];
  return entries.filter((entry) => name.test(entry)).map((entry) => join(directory, entry));
}
