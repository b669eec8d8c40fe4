import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generate } from "selfsigned";
import { scratch } from "./cli.ts";

/** A self-signed certificate for 127.0.0.1 and localhost, which serves as its own authority. */
export async function certificate(commonName = "localhost") {
  const { cert, private: key } = await generate([{ name: "commonName", value: commonName }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [
      {
        name: "subjectAltName",
        altNames: [
          { type: 2, value: "localhost" },
          { type: 7, ip: "127.0.0.1" },
        ],
      },
    ],
  });
  const directory = scratch();
  const files = { cert_file: join(directory, "cert.pem"), key_file: join(directory, "key.pem") };
  writeFileSync(files.cert_file, cert);
  writeFileSync(files.key_file, key);
  return { cert, key, files };
}
