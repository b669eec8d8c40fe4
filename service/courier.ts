import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../core/base/errors.ts";
import { type Logger, throttled } from "../core/base/log.ts";
import type { Delivery, DeliverySettings, Exporter } from "../core/component.ts";
import { sliceRecords } from "../core/otlp/records.ts";
import type { Signal } from "../core/otlp/schema.ts";
import type { Parcel } from "./queue.ts";

/** A part of a parcel that did not arrive: refused for good, or to be tried again after what else is waiting. */
export interface Leftover extends Parcel {
  isRefused: boolean;
  reason: string;
}

export interface CourierCounts {
  sent: number;
  rejected: number;
  failedAttempts: number;
}

/** After this many the parcel itself may be the cause, whatever the status says: a firewall's 403, a proxy's reset. */
const ATTEMPTS_IN_A_TURN = 4;
/** So many that a backend which fails at random, even nine times in ten, practically never gets there. */
const STRIKES_UNTIL_REFUSED = 150;
/** Single records that are tried apart from their batch before the backend itself is taken to be at fault. */
const PROBES = 8;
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
  #acceptedAt = -Infinity;
  #failingSince: number | undefined;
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
  async deliver(parcel: Parcel): Promise<Leftover[]> {
    const startedAt = performance.now();
    const leftovers: Leftover[] = [];
    const parts = [parcel];
    let probes = 0;
    for (let part = parts.shift(); part; part = parts.shift()) {
      const failure = await this.#takeTurn(part, attemptsFor(part, part === parcel));
      if (failure === undefined) continue;
      const { kind, reason } = failure;
      const { bytes, records } = part;
      const isPartsFault =
        kind === "too_large" || this.#isBackendUp || (kind === "invalid" && this.#acceptedAt > startedAt);
      if (records > 1 && isPartsFault) {
        parts.push(...divide(part, records >>> 1));
      } else if (records > 1 && probes++ < PROBES) {
        // From alternate ends, and the single record first.
        parts.push(...(probes % 2 === 1 ? divide(part, 1) : divide(part, records - 1).reverse()));
      } else {
        const strikes = part.strikes + Number(this.#isBackendUp);
        const isRefused = kind === "doubtful" ? strikes >= STRIKES_UNTIL_REFUSED : kind !== "retry";
        leftovers.push({ bytes, records, strikes, reason, isRefused });
      }
    }
    return leftovers;
  }

  /** Waits before a retry. Rejects when it has been stopped. */
  async backOff(requestedMs = 0): Promise<void> {
    const { initial_interval, multiplier, max_interval, randomization_factor } = this.#settings.retry_on_failure;
    // Exponential backoff, reckoned from the length of the outage so that all parcels share it.
    const outage = performance.now() - (this.#failingSince ??= performance.now());
    const interval = Math.min(max_interval, initial_interval + (multiplier - 1) * outage);
    const varied = interval * (1 + randomization_factor * (2 * Math.random() - 1));
    const delay = Math.max(varied, Math.min(requestedMs, LONGEST_REQUESTED_WAIT_MS));
    await sleep(delay, undefined, { signal: this.#stopWaiting.signal });
  }

  get isStopped(): boolean {
    return this.#stopWaiting.signal.aborted;
  }

  /** Ends every wait for a retry, now and later. */
  stopRetrying(): void {
    this.#stopWaiting.abort();
  }

  abortAttempts(): void {
    for (const attempt of this.#attempts) attempt.abort(new Error("spanwatch is stopping"));
  }

  get #isBackendUp(): boolean {
    return performance.now() - this.#acceptedAt < this.#settings.retry_on_failure.max_interval;
  }

  /** Returns the last failure, unless the parcel was accepted. */
  async #takeTurn(
    parcel: Parcel,
    mostAttempts: number,
  ): Promise<Exclude<Delivery, { kind: "accepted" | "busy" }> | undefined> {
    for (let failures = 0; ;) {
      const delivery = await this.#attempt(parcel);
      if (delivery.kind === "accepted") {
        this.#noteAcceptance(parcel, delivery.rejected ?? 0);
        return undefined;
      }
      this.counts.failedAttempts++;
      if (delivery.kind === "invalid" || delivery.kind === "too_large") return delivery;
      this.#warnOfFailure(`cannot send ${this.#signal}: ${delivery.reason}; they stay on disk and are retried`);
      await this.backOff(delivery.kind === "busy" ? delivery.delayMs : 0);
      // Dividing a parcel would only send a busy backend more requests.
      if (delivery.kind !== "busy" && ++failures === mostAttempts) return delivery;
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
    this.#acceptedAt = performance.now();
    this.#failingSince = undefined;
    this.counts.sent += records;
    this.counts.rejected += rejected;
    if (rejected > 0)
      this.#warnOfRejection(`the backend took a batch of ${this.#signal} and dropped ${rejected} of its items`);
    if (this.#isReportedDown) this.#log.info(`sending ${this.#signal} again`);
    this.#isReportedDown = false;
  }
}

function attemptsFor({ strikes }: Parcel, isWhole: boolean): number {
  if (strikes > 0) return 1;
  return isWhole ? ATTEMPTS_IN_A_TURN : ATTEMPTS_IN_A_TURN / 2;
}

function divide({ bytes, records, strikes }: Parcel, at: number): Parcel[] {
  return [
    { bytes: sliceRecords(bytes, 0, at), records: at, strikes },
    { bytes: sliceRecords(bytes, at, records), records: records - at, strikes },
  ];
}
