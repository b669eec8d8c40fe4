import { promisify } from "node:util";
import { deflate, gunzipSync, gzip, inflateSync } from "node:zlib";
import { codeOf, messageOf } from "../base/errors.ts";

export const COMPRESSIONS = ["gzip", "deflate", "zlib", "zstd", "snappy", "x-snappy-framed"] as const;
export type Compression = (typeof COMPRESSIONS)[number];

export function isCompression(name: string): name is Compression {
  return (COMPRESSIONS as readonly string[]).includes(name);
}

interface Codec {
  compress(bytes: Buffer, level: number): Buffer | Promise<Buffer>;
  /** `undefined` if the result would pass the limit. It is synchronous so that only one body inflates at a time. */
  inflate(bytes: Buffer, limit: number): Buffer | undefined;
}

const OUTPUT_CHUNK_BYTES = 256 * 1024;

function zlibCodec(compress: typeof gzip, inflate: typeof gunzipSync): Codec {
  const compressAsync = promisify(compress);
  const chunkSize = (size: number): number => Math.min(OUTPUT_CHUNK_BYTES, size + 1024);
  return {
    compress: (bytes, level) => compressAsync(bytes, { level, chunkSize: chunkSize(bytes.length) }),
    inflate: (bytes, limit) =>
      unlessTooLarge(
        () => inflate(bytes, { maxOutputLength: limit, chunkSize: chunkSize(bytes.length * 4) }),
        (error) => codeOf(error) === "ERR_BUFFER_TOO_LARGE",
      ),
  };
}

/** An empty frame that declares no size. Put first, it makes the library use our limit and not the sender's claim. */
const SIZELESS_ZSTD_FRAME = Buffer.from("28b52ffd0000010000", "hex");
const ZSTD_DESTINATION_TOO_SMALL = "code -70";

async function zstdCodec(): Promise<Codec> {
  const zstd = await import("@bokuweb/zstd-wasm");
  await zstd.init();
  return {
    compress: (bytes, level) => asBuffer(zstd.compress(bytes, level)),
    inflate: (bytes, limit) =>
      unlessTooLarge(
        () => asBuffer(zstd.decompress(Buffer.concat([SIZELESS_ZSTD_FRAME, bytes]), { defaultHeapSize: limit })),
        (error) => messageOf(error).endsWith(ZSTD_DESTINATION_TOO_SMALL),
      ),
  };
}

async function snappyCodec(isFramed: boolean): Promise<Codec> {
  const { compressBlock, compressFramed, inflateSnappy } = await import("./snappy.ts");
  return { compress: isFramed ? compressFramed : compressBlock, inflate: inflateSnappy };
}

const LOADERS: Record<Compression, () => Codec | Promise<Codec>> = {
  gzip: () => zlibCodec(gzip, gunzipSync),
  deflate: () => zlibCodec(deflate, inflateSync),
  zlib: () => zlibCodec(deflate, inflateSync),
  zstd: zstdCodec,
  snappy: () => snappyCodec(false),
  "x-snappy-framed": () => snappyCodec(true),
};
const codecs: Partial<Record<Compression, Codec | Promise<Codec>>> = {};

export async function codecFor(name: Compression): Promise<Codec> {
  return (codecs[name] ??= LOADERS[name]());
}

function unlessTooLarge(inflate: () => Buffer, isTooLarge: (error: unknown) => boolean): Buffer | undefined {
  try {
    return inflate();
  } catch (error) {
    if (isTooLarge(error)) return undefined;
    throw error;
  }
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
