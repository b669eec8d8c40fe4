import type { Readable } from "node:stream";
import { MIB } from "../base/limits.ts";
import { Refusal } from "../base/refusal.ts";
import { codecFor, type Compression } from "./compression.ts";

/** Bounds the bytes that all requests together hold in memory. */
export class ByteBudget {
  readonly limit: number;
  used = 0;

  constructor(limit: number) {
    this.limit = limit;
  }
}

export interface BodyLimit {
  bytes: number;
  /** The config key that sets it. */
  key: string;
  timeoutMs: number;
}

export interface DeclaredSize {
  /** 0 if it is not known. */
  total: number;
  /** The part of it that does not count against the limit. */
  framing: number;
}

const LARGE_BODY_BYTES = 2 * MIB;
/** What a chunk costs beyond its bytes. Without it, a body sent byte by byte would pass under the budget. */
const CHUNK_OVERHEAD = 256;

/** Reads one request's body within its limit and the shared budget. `release` must follow, whatever happens. */
export class BodyReader {
  readonly #budget: ByteBudget;
  readonly #limit: BodyLimit;
  #held = 0;

  constructor(budget: ByteBudget, limit: BodyLimit) {
    this.#budget = budget;
    this.#limit = limit;
  }

  /**
   * After a refusal the rest is discarded as it comes, so that the sender can read the answer.
   * @param declared what the sender says of the body's size, before any of it or given its first chunk.
   */
  read(stream: Readable, declared: (first?: Buffer) => DeclaredSize): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      let size = this.#checked(declared(), 0);
      let chunks: Buffer[] = [];
      let whole: Buffer | undefined;
      let received = 0;
      const stop = (): void => {
        clearTimeout(timer);
        stream.off("data", onData).off("end", onEnd).off("close", onClose);
        chunks = [];
      };
      const fail = (refusal: unknown): void => {
        stop();
        reject(refusal);
      };
      const add = (chunk: Buffer): void => {
        if (received === 0) size = declared(chunk);
        this.#checked(size, received + chunk.length);
        if (whole) {
          if (chunk.copy(whole, received) < chunk.length)
            throw new Refusal("invalid", "the body is longer than it says");
        } else {
          this.#hold(Math.max(chunk.length, CHUNK_OVERHEAD));
          chunks.push(chunk);
        }
        received += chunk.length;
        if (whole || received < LARGE_BODY_BYTES || size.total <= received) return;
        // A large body takes all its room now, or none: several that each got a part would all be refused in the end.
        this.#hold(size.total - received);
        whole = Buffer.allocUnsafe(size.total);
        Buffer.concat(chunks.splice(0)).copy(whole);
      };
      const onData = (chunk: Buffer): void => {
        try {
          add(chunk);
        } catch (refusal) {
          fail(refusal);
        }
      };
      const onEnd = (): void => {
        resolve(whole?.subarray(0, received) ?? (chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, received)));
        stop();
      };
      const onClose = (): void => fail(new Refusal("invalid", "the request was cut off"));
      const timer = setTimeout(() => {
        fail(new Refusal("retry", `the body took over ${this.#limit.timeoutMs}ms (service.limits.read_timeout)`));
      }, this.#limit.timeoutMs);
      stream.on("data", onData).on("end", onEnd).on("close", onClose);
    });
  }

  async inflate(bytes: Buffer, compression: Compression): Promise<Buffer> {
    if (bytes.length === 0) return bytes;
    const codec = await codecFor(compression);
    let inflated: Buffer | undefined;
    try {
      inflated = codec.inflate(bytes, this.#limit.bytes);
    } catch {
      throw new Refusal("invalid", `the body is not valid ${compression} data`);
    }
    if (inflated === undefined) throw this.#tooLarge("inflates to more than");
    this.release();
    this.#hold(inflated.length);
    return inflated;
  }

  release(): void {
    this.#budget.used -= this.#held;
    this.#held = 0;
  }

  #checked(size: DeclaredSize, received: number): DeclaredSize {
    if (Math.max(size.total, received) - size.framing > this.#limit.bytes) throw this.#tooLarge("is larger than");
    return size;
  }

  #hold(bytes: number): void {
    const budget = this.#budget;
    // A request that is alone may pass the budget, or one that its own limit allows could never be taken.
    const isAlone = budget.used === this.#held && this.#held <= 2 * this.#limit.bytes;
    if (budget.used + bytes > budget.limit && !isAlone) {
      throw new Refusal("retry", `more than ${budget.limit} bytes are in flight (service.limits.in_flight_bytes)`);
    }
    budget.used += bytes;
    this.#held += bytes;
  }

  #tooLarge(how: string): Refusal {
    return new Refusal("too_large", `the request ${how} ${this.#limit.bytes} bytes (${this.#limit.key})`);
  }
}
