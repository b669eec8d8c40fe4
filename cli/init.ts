import { join } from "node:path";
import { shellWord } from "../core/base/files.ts";
import { CONFIG_FILE, init } from "../tasks/init.ts";
import { EXIT, print } from "./output.ts";

export async function initCommand(directory: string): Promise<number> {
  await setUp(directory);
  await print(`\nNext: spanwatch run --config ${shellWord(join(directory, CONFIG_FILE))}`);
  return EXIT.ok;
}

export async function setUp(directory: string): Promise<void> {
  const password = process.env.COSIGN_PASSWORD ?? "";
  await print(["Wrote", ...init(directory, password)].join("\n  "));
  const protection = password ? "is protected by COSIGN_PASSWORD" : "has no password (COSIGN_PASSWORD would set one)";
  await print(`The signing key ${protection}. The service needs only the public key.`);
}
