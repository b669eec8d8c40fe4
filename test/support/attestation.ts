import { type KeyObject, sign } from "node:crypto";
import { bundleToJSON, toDSSEBundle } from "@sigstore/bundle";

/** A well-signed DSSE bundle, whose statement is about no file of ours. */
export function attestationBy(key: KeyObject) {
  const artifactType = "application/vnd.in-toto+json";
  const statement = JSON.stringify({ _type: "https://in-toto.io/Statement/v1", subject: [] });
  const signed = `DSSEv1 ${artifactType.length} ${artifactType} ${statement.length} ${statement}`;
  const signature = sign("sha256", Buffer.from(signed), key);
  return JSON.stringify(
    bundleToJSON(toDSSEBundle({ artifact: Buffer.from(statement), artifactType, signature, keyHint: "pinned" })),
  );
}
