import type { KeyObject } from "node:crypto";
import { createInterface } from "node:readline/promises";
import { readPrivateKey, WrongPassword } from "../core/trust/keys.ts";
import { type Checked, signPolicy, verifyPolicy } from "../tasks/policy.ts";
import { EXIT, print, printNote } from "./output.ts";

export async function signCommand(files: string[], options: { key: string }): Promise<number> {
  const key = await unlock(options.key);
  for (const file of files) {
    const signed = signPolicy(file, key);
    await print(`Signed ${file}: wrote ${signed.bundlePath}`);
    warnOf(signed);
  }
  return EXIT.ok;
}

export async function verifyCommand(files: string[], options: { key: string[] }): Promise<number> {
  for (const file of files) {
    const checked = verifyPolicy(file, options.key);
    await print(`Verified ${file}`);
    warnOf(checked);
  }
  return EXIT.ok;
}

function warnOf({ problem }: Checked): void {
  if (problem) printNote(`warning: the signature is good, but this will not load as a policy:\n${problem}`);
}

async function unlock(path: string): Promise<KeyObject> {
  const password = process.env.COSIGN_PASSWORD;
  try {
    return readPrivateKey(path, password ?? "");
  } catch (error) {
    if (!(error instanceof WrongPassword) || password !== undefined || !process.stdin.isTTY) throw error;
  }
  process.stderr.write(`Password for ${path}: `);
  // With no output stream, nothing that is typed is shown.
  const terminal = createInterface({ input: process.stdin, terminal: true });
  terminal.on("SIGINT", () => process.exit(EXIT.error));
  const typed = await terminal.question("");
  terminal.close();
  process.stderr.write("\n");
  return readPrivateKey(path, typed);
}
