import { hash } from "node:crypto";
import { UserError } from "../base/errors.ts";
import { decodeUserText } from "../base/files.ts";
import { Reloadable } from "../base/reloadable.ts";
import type { PolicyIdentity } from "../finding/result.ts";
import { checkJson } from "../text/checked-json.ts";
import { bundlePathOf, readSignedFile, signCommand } from "../trust/signed-file.ts";
import type { Detector, Policy } from "./detector.ts";

export interface LoadedPolicy {
  compiled: Policy;
  identity: PolicyIdentity;
}

/** Parses without asking for a signature: for `replay`, and for checking a file before it is signed. */
export function parsePolicy(detector: Detector, bytes: Buffer, source: string): LoadedPolicy {
  const compiled = checkJson(detector.policy, decodeUserText(bytes, source), source);
  return { compiled, identity: { version: compiled.version, sha256: hash("sha256", bytes) } };
}

/** The only way that a policy reaches a pipeline: verified, then parsed. It follows the policy, its bundle and the keys. */
export function signedPolicy(detector: Detector, path: string, keyPaths: readonly string[]): Reloadable<LoadedPolicy> {
  return new Reloadable(`policy ${path}`, [path, bundlePathOf(path), ...keyPaths], () => {
    const bytes = readSignedFile(path, keyPaths);
    try {
      return parsePolicy(detector, bytes, path);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      throw new UserError(`${error.message}\nMend the policy, then run: ${signCommand(path, keyPaths)}`);
    }
  });
}
