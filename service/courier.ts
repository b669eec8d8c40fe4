import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../core/base/errors.ts";
import { MIB } from "../core/base/limits.ts";
import { type Logger, throttled } from "../core/base/log.ts";
import type { Delivery, DeliverySettings, Exporter } from "../core/component.ts";
import { sliceRecords } from "../core/otlp/records.ts";
import type { Signal } from "../core/otlp/schema.ts";

export interface Parcel {
  bytes: Buffer;
  records: number;
}

/** A part of a parcel that did not arrive: refused for good, or in doubt and to be tried again later. */
export interface Leftover extends Parcel {
  isRefused: boolean;
  reason: string;
}

export interface CourierCounts {
  sent: number;
  rejected: number;
  failedAttempts: number;
}

/** A doubtful failure is blamed on the batch only after this many attempts, while the backend took other batches. */
const DOUBTFUL_ATTEMPTS = 4;
/** Halving finds one bad record among 8,192 in 13 splits. A backend that refuses everything is not asked much longer. */
const SPLITS_FOR_BAD_RECORDS = 32;
const LARGE_BYTES = MIB;
const LONGEST_REQUESTED_WAIT_MS = 300_000;

/** Gets parcels to one exporter: it retries, and it halves a parcel to fit a size limit or to find a bad record. */
export class Courier {
  readonly counts: CourierCounts = { sent: 0, rejected: 0, failedAttempts: 0 };
  readonly #exporter: Exporter;
  readonly #signal: Signal;
  readonly #settings: DeliverySettings;
  readonly #log: Logger;
  readonly #warnOfFailure: (message: string) => void;
  readonly #warnOfRejection: (message: string) => void;
  readonly #stopWaiting = new AbortController();
  readonly #attempts = new Set<AbortController>();
  #acceptances = 0;
  #isReportedDown = false;

  constructor(exporter: Exporter, signal: Signal, settings: DeliverySettings, log: Logger) {
    this.#exporter = exporter;
    this.#signal = signal;
    this.#settings = settings;
    this.#log = log;
    this.#warnOfRejection = throttled((message) => log.warn(message));
    this.#warnOfFailure = throttled((message) => {
      this.#isReportedDown = true;
      log.warn(message);
    });
    setMaxListeners(0, this.#stopWaiting.signal);
  }

  /** Rejects only when it has been stopped. */
  async deliver(parcel: Parcel, budget = { splits: SPLITS_FOR_BAD_RECORDS }): Promise<Leftover[]> {
    const failure = await this.#persist(parcel);
    if (failure === undefined) return [];
    const { kind, reason } = failure;
    const canSplit = parcel.records > 1 && (kind === "too_large" || budget.splits-- > 0);
    if (!canSplit) return [{ ...parcel, reason, isRefused: kind !== "doubtful" }];
    const half = parcel.records >>> 1;
    const part = (from: number, to: number): Parcel => ({
      bytes: sliceRecords(parcel.bytes, from, to),
      records: to - from,
    });
    const first = await this.deliver(part(0, half), budget);
    return [...first, ...(await this.deliver(part(half, parcel.records), budget))];
  }

  /** Waits as before a retry. Rejects when it has been stopped. */
  async backOff(failures: number, requestedMs = 0): Promise<void> {
    const { initial_interval, multiplier, max_interval, randomization_factor } = this.#settings.retry_on_failure;
    const interval = Math.min(max_interval, initial_interval * multiplier ** (failures - 1));
    const varied = interval * (1 + randomization_factor * (2 * Math.random() - 1));
    const delay = Math.max(varied, Math.min(requestedMs, LONGEST_REQUESTED_WAIT_MS));
    await sleep(delay, undefined, { signal: this.#stopWaiting.signal });
  }

  /** Ends every wait for a retry, now and later. */
  stopRetrying(): void {
    this.#stopWaiting.abort();
  }

  abortAttempts(): void {
    for (const attempt of this.#attempts) attempt.abort(new Error("spanwatch is stopping"));
  }

  /** Retries until the parcel is accepted, or until retrying it as it is has no point. */
  async #persist(parcel: Parcel): Promise<Exclude<Delivery, { kind: "accepted" | "retry" }> | undefined> {
    let doubts = 0;
    let acceptancesAtFirstDoubt = 0;
    for (let failures = 1; ; failures++) {
      const acceptancesBefore = this.#acceptances;
      const delivery = await this.#attempt(parcel);
      if (delivery.kind === "accepted") {
        this.#noteAcceptance(parcel, delivery.rejected ?? 0);
        return undefined;
      }
      this.counts.failedAttempts++;
      if (delivery.kind !== "retry" && delivery.kind !== "doubtful") return delivery;
      this.#warnOfFailure(`cannot send ${this.#signal}: ${delivery.reason}; they stay on disk and are retried`);
      // A proxy may hang up on a large body, and a slow link may never carry one in time.
      const isLarge = parcel.records > 1 && parcel.bytes.length > LARGE_BYTES;
      if (isLarge && failures === DOUBTFUL_ATTEMPTS) return { kind: "too_large", reason: delivery.reason };
      if (delivery.kind === "doubtful") {
        if (++doubts === 1) acceptancesAtFirstDoubt = this.#acceptances;
        if (doubts === DOUBTFUL_ATTEMPTS) {
          return acceptancesBefore > acceptancesAtFirstDoubt ? { kind: "invalid", reason: delivery.reason } : delivery;
        }
      }
      await this.backOff(failures, delivery.kind === "retry" ? delivery.delayMs : 0);
    }
  }

  async #attempt({ bytes }: Parcel): Promise<Delivery> {
    const { timeout } = this.#settings;
    const attempt = new AbortController();
    const timer =
      timeout > 0 ? setTimeout(() => attempt.abort(new Error(`no answer in ${timeout}ms`)), timeout) : undefined;
    this.#attempts.add(attempt);
    try {
      // Raced, since a write to a stalled pipe or disk cannot be called off.
      const aborted = once(attempt.signal, "abort").then(() => Promise.reject(attempt.signal.reason));
      return await Promise.race([this.#exporter.send({ signal: this.#signal, bytes }, attempt.signal), aborted]);
    } catch (error) {
      // A failure to connect to any of a name's addresses has a code and no message.
      return { kind: "retry", reason: messageOf(error).trim() || String(codeOf(error)) };
    } finally {
      clearTimeout(timer);
      this.#attempts.delete(attempt);
    }
  }

  #noteAcceptance({ records }: Parcel, rejected: number): void {
    this.#acceptances++;
    this.counts.sent += records;
    this.counts.rejected += rejected;
    if (rejected > 0)
      this.#warnOfRejection(`the backend took a batch of ${this.#signal} and dropped ${rejected} of its items`);
    if (this.#isReportedDown) this.#log.info(`sending ${this.#signal} again`);
    this.#isReportedDown = false;
  }
}
