/** Snappy's two forms. gRPC and older Collectors send the framed one under the plain name, so both are always read. */
import crc32c from "crc-32/crc32c.js";
import protobuf from "protobufjs/minimal.js";
import { compressSync, uncompressSync } from "snappy";

const STREAM_START = Buffer.from("\xff\x06\0\0sNaPpY", "latin1");
const COMPRESSED = 0;
const UNCOMPRESSED = 1;
const FIRST_SKIPPABLE = 0x80;
const CHUNK_BYTES = 65_536;
/** A writer fills its chunks, so this is far more than a body within any limit has. */
const MOST_CHUNKS = 65_536;

export function compressBlock(bytes: Buffer): Buffer {
  return compressSync(bytes);
}

export function compressFramed(bytes: Buffer): Buffer {
  const parts: Buffer[] = [STREAM_START];
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    const chunk = bytes.subarray(start, start + CHUNK_BYTES);
    const block = compressBlock(chunk);
    const header = Buffer.alloc(8, COMPRESSED);
    header.writeUIntLE(block.length + 4, 1, 3);
    header.writeUInt32LE(maskedChecksum(chunk), 4);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}

export function inflateSnappy(bytes: Buffer, limit: number): Buffer | undefined {
  if (!STREAM_START.equals(bytes.subarray(0, STREAM_START.length))) return inflateBlock(bytes, limit);
  const chunks: Buffer[] = [];
  let size = 0;
  for (let at = 0, count = 0; at < bytes.length; count++) {
    const type = bytes.readUInt8(at);
    const end = at + 4 + bytes.readUIntLE(at + 1, 3);
    if (end > bytes.length || count > MOST_CHUNKS) throw new RangeError("broken snappy stream");
    if (type < FIRST_SKIPPABLE) {
      const data = bytes.subarray(at + 8, end);
      const chunk = type === COMPRESSED ? inflateBlock(data, limit - size) : data;
      if (chunk === undefined || (size += chunk.length) > limit) return undefined;
      if (type > UNCOMPRESSED || maskedChecksum(chunk) !== bytes.readUInt32LE(at + 4)) {
        throw new RangeError("broken snappy chunk");
      }
      chunks.push(chunk);
    }
    at = end;
  }
  return Buffer.concat(chunks);
}

function inflateBlock(block: Buffer, limit: number): Buffer | undefined {
  // A block starts with its inflated size, as the same varint that protobuf uses.
  return protobuf.Reader.create(block).uint32() > limit ? undefined : (uncompressSync(block) as Buffer);
}

function maskedChecksum(bytes: Buffer): number {
  const checksum = crc32c.buf(bytes);
  return (((checksum >>> 15) | (checksum << 17)) + 0xa282ead8) >>> 0;
}
