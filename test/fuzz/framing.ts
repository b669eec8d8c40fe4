/** Mutated compressed bodies, gRPC frames and protobuf files. */
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { DEFAULT_LIMITS } from "../../core/base/limits.ts";
import { Refusal } from "../../core/base/refusal.ts";
import { BodyReader, ByteBudget } from "../../core/net/body.ts";
import { codecFor, COMPRESSIONS } from "../../core/net/compression.ts";
import { encodeStatus, messagePrefix, retryDelayOf, unframe } from "../../core/net/grpc.ts";
import { protobufMessages, requestOfAnySignal } from "../../tasks/scan/protobuf.ts";
import { mutate, pick } from "./random.ts";
import { RECORDINGS, unlessRefused } from "./wire.ts";

const LIMIT = 20_000;
const TOKENS = ["00", "ff", "ffffffff", "ffffffff0f", "0a", "28b52ffd", "ff060000734e61507059"].map((hex) =>
  Buffer.from(hex, "hex"),
);

function ignoreRefusal(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
}

export async function fuzzOnce(random: () => number): Promise<void> {
  const { bytes } = pick(random, RECORDINGS);
  const compression = pick(random, COMPRESSIONS);
  const packed = await (await codecFor(compression)).compress(bytes, 1);
  const inflate = (body: Buffer) =>
    new BodyReader(new ByteBudget(LIMIT), { bytes: LIMIT, key: "limit", timeoutMs: 1 })
      .inflate(body, compression)
      .catch(ignoreRefusal);
  assert(((await inflate(mutate(random, packed, TOKENS)))?.length ?? 0) <= LIMIT);
  assert.deepEqual(await inflate(packed), bytes.length <= LIMIT ? bytes : undefined, "damage harmed the next body");

  const framed = mutate(random, Buffer.concat([messagePrefix(9, false), bytes.subarray(0, 9)]), TOKENS);
  assert((unframe(framed)?.message.length ?? 0) <= framed.length);
  assert((retryDelayOf(mutate(random, encodeStatus(14, "busy", 3), TOKENS)) ?? 0) >= 0);

  const file = mutate(random, Buffer.concat([bytes, pick(random, RECORDINGS).bytes]), TOKENS);
  const piecesOf = async (chunks: Buffer[]) => {
    const pieces: Buffer[] = [];
    try {
      for await (const message of protobufMessages(Readable.from(chunks), 1e6)) pieces.push(message.bytes);
    } catch (error) {
      ignoreRefusal(error);
    }
    return pieces;
  };
  const split = Math.floor(random() * pick(random, [8, file.length]));
  const pieces = await piecesOf([file]);
  assert.deepEqual(await piecesOf([file.subarray(0, split), file.subarray(split)]), pieces);
  for (const piece of pieces) unlessRefused(() => requestOfAnySignal(piece, DEFAULT_LIMITS));
}
