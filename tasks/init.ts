import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { UserError } from "../core/base/errors.ts";
import { shellWord, systemReason } from "../core/base/files.ts";
import { generateKeyFiles } from "../core/trust/keys.ts";
import { bundlePathOf, writeBundle } from "../core/trust/signed-file.ts";
import { packagePath } from "./package.ts";

export const CONFIG_FILE = "spanwatch.yaml";
const PRIVATE_KEY = "keys/policy.key";
const PUBLIC_KEY = "keys/policy.pub";
const STARTER_POLICIES = ["policies/output-rules.json"];

/** Writes a working deployment and returns its files. It never replaces one. */
export function init(directory: string, password: string): string[] {
  const files = [CONFIG_FILE, PRIVATE_KEY, PUBLIC_KEY, ...STARTER_POLICIES, ...STARTER_POLICIES.map(bundlePathOf)];
  const taken = files.find((file) => existsSync(join(directory, file)));
  if (taken) {
    const path = join(directory, taken);
    const otherwise = taken === CONFIG_FILE ? `run: spanwatch run --config ${shellWord(path)}` : "move that file away";
    throw new UserError(`${path} exists, so nothing was written\nName a new folder, or ${otherwise}`);
  }

  const written: string[] = [];
  const write = (file: string, content: string | Buffer, mode = 0o644): string => {
    const path = join(directory, file);
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
      writeFileSync(path, content, { flag: "wx", mode });
    } catch (cause) {
      throw new UserError(`${path}: cannot be written: ${systemReason(cause)}`, { cause });
    }
    written.push(path);
    return path;
  };
  const { key, privatePem, publicPem } = generateKeyFiles(password);
  write(PRIVATE_KEY, privatePem, 0o600);
  write(PUBLIC_KEY, publicPem);
  for (const policy of STARTER_POLICIES) {
    const content = readFileSync(packagePath(policy));
    written.push(writeBundle(write(policy, content), content, key));
  }
  // Last, since its presence is what marks a deployment as whole.
  write(CONFIG_FILE, readFileSync(packagePath("config/examples/starter.yaml")));
  return written;
}
