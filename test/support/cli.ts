import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const ROOT = join(import.meta.dirname, "../..");
export const SHARED = join(ROOT, "../shared");
export const BIN = join(ROOT, "dist/cli/main.js");

/** A folder that is removed when the test ends. */
export function scratch() {
  const directory = mkdtempSync(join(tmpdir(), "spanwatch-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export interface LaunchOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
}

/** Starts a program that is killed when the test ends. `stdout` and `stderr` grow as it runs. */
export function launch(command: string, args: string[], { cwd, env, input }: LaunchOptions = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, COSIGN_PASSWORD: undefined, ...env } });
  const running = {
    child,
    stdout: "",
    stderr: "",
    exited: new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject)),
  };
  child.stdout.setEncoding("utf8").on("data", (text) => (running.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (running.stderr += text));
  child.stdin.on("error", () => {}).end(input);
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await running.exited;
  });
  return running;
}

export async function runProgram(command: string, args: string[], options?: LaunchOptions) {
  const running = launch(command, args, options);
  const code = await running.exited;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

/** Runs the built command to its end. */
export function spanwatch(args: string[], options?: LaunchOptions) {
  return runProgram(process.execPath, [BIN, ...args], options);
}

export function jsonLines(text: string): any[] {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
