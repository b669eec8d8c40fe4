import type { Readable } from "node:stream";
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

  /** @throws Refusal at once, so that a sender need not finish a body that is declared too large. */
  expect(size: number): void {
    if (size > this.#limit.bytes) throw this.#tooLarge("is larger than");
  }

  /**
   * After a refusal the rest is discarded as it comes, so that the sender can read the answer.
   * @param sizeOf the size that the body counts as, given what has arrived.
   */
  read(
    stream: Readable,
    sizeOf: (first: Buffer, received: number) => number = (_, received) => received,
  ): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      let chunks: Buffer[] = [];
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
      const onData = (chunk: Buffer): void => {
        try {
          chunks.push(chunk);
          received += chunk.length;
          this.expect(sizeOf(chunks[0]!, received));
          this.#hold(Math.max(chunk.length, CHUNK_OVERHEAD));
        } catch (refusal) {
          fail(refusal);
        }
      };
      const onEnd = (): void => {
        resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, received));
        stop();
      };
      const onClose = (): void => fail(new Refusal("invalid", "the request was cut off"));
      const timer = setTimeout(() => {
        fail(new Refusal("timeout", `the body took over ${this.#limit.timeoutMs}ms (service.limits.read_timeout)`));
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
