import { createPublicKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith, mistakeOf } from "../../test/support/config-files.ts";
import { generateKeyFiles, readPinnedKey, readPrivateKey } from "./keys.ts";

const { key, privatePem, publicPem } = generateKeyFiles("pässword");
const fileWith = (content: string | Buffer) => folderWith({ key: content })("key");
const spki = (publicKey: KeyObject) => publicKey.export({ type: "spki", format: "pem" });
const asWindowsSaves = (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

test.each([
  ["cosign's form", privatePem],
  ["cosign's form, saved on Windows", asWindowsSaves(privatePem)],
  ["PKCS #8", key.export({ type: "pkcs8", format: "pem" })],
  ["SEC 1", key.export({ type: "sec1", format: "pem" })],
  ["encrypted PKCS #8", key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "pässword" })],
])("a private key in %s is read", (_, pem) => {
  expect(spki(createPublicKey(readPrivateKey(fileWith(pem), "pässword")))).toBe(publicPem);
});

test("a public key saved on Windows is read", () => {
  expect(spki(readPinnedKey(fileWith(asWindowsSaves(publicPem))))).toBe(publicPem);
});

test.each([
  [privatePem, "key: cannot be decrypted; set COSIGN_PASSWORD to its password"],
  [publicPem, "key: is not a private key in PEM form"],
])("a private key that cannot be used says why: %#", (pem, expected) => {
  expect(mistakeOf(() => readPrivateKey(fileWith(pem), "wrong"))).toBe(expected);
});

test.each([
  [privatePem, "name the .pub file"],
  [publicPem.replace(/\n.{20}/, "\n"), "the public key is damaged"],
  [spki(generateKeyPairSync("ed25519").publicKey), "only P-256 and RSA keys are supported"],
])("a pinned key that cannot be used says why: %#", (pem, expected) => {
  expect(mistakeOf(() => readPinnedKey(fileWith(pem)))).toContain(expected);
});

test.each([0o664, 0o646])("a pinned key that others can write is refused: %#", (mode) => {
  const path = fileWith(publicPem);
  chmodSync(path, mode);
  expect(mistakeOf(() => readPinnedKey(path))).toMatch(/writable by group or others\nRun: chmod go-w key$/);
});
