import { messageOf } from "../core/base/errors.ts";
import { MIB } from "../core/base/limits.ts";
import { type Logger, throttled } from "../core/base/log.ts";
import type { DeliverySettings } from "../core/component.ts";
import type { Store } from "../core/state/store.ts";
import { Transaction } from "../core/state/transaction.ts";
import type { Courier, Leftover } from "./courier.ts";
import type { DeadLetters } from "./dead-letters.ts";
import type { Load, Parcel, Queue } from "./queue.ts";

export interface OutletParts {
  queue: Queue;
  courier: Courier;
  settings: DeliverySettings;
  store: Store;
  deadLetters: DeadLetters;
  log: Logger;
}

/** Small entries are merged up to this, well below the 4 MiB that gRPC servers take by default. */
const MERGED_BYTES = MIB;
/** Less than this waits a moment for company. */
const WORTH_SENDING_BYTES = 256 * 1024;
const GATHERING_MS = 20;
const MOST_BYTES_IN_PROGRESS = 16 * MIB;

/** Drains one queue into its exporter. Outlets are independent, so one backend's trouble delays no other. */
export class Outlet {
  readonly queue: Queue;
  readonly courier: Courier;
  readonly counts = { dropped: 0, deadLettered: 0 };
  readonly #parts: OutletParts;
  readonly #inProgress = new Set<Promise<void>>();
  readonly #warnOfDrop: (message: string) => void;
  readonly #warnOfRefusal: (message: string) => void;
  #bytesInProgress = 0;
  #gathering: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(parts: OutletParts) {
    this.#parts = parts;
    this.queue = parts.queue;
    this.courier = parts.courier;
    this.#warnOfDrop = throttled((message) => parts.log.warn(message));
    this.#warnOfRefusal = throttled((message) => parts.log.error(message));
  }

  get dropsOldest(): boolean {
    return this.#parts.settings.on_full === "drop_oldest";
  }

  start(): void {
    this.queue.onEntry = () => this.#pump();
    this.#pump();
  }

  dropOldestFor(cost: number): void {
    while (!this.queue.hasRoomFor(cost)) {
      const load = this.queue.take(0);
      if (load === undefined) return;
      this.queue.remove(load);
      this.counts.dropped += load.records;
      this.#warnOfDrop(
        `the queue of ${this.queue.signal} is full; on_full: drop_oldest has dropped ${this.counts.dropped} so far`,
      );
    }
  }

  /** Sends what it can without a retry and within the time given. The rest stays on disk. */
  async stop(graceMs: number): Promise<void> {
    this.courier.stopRetrying();
    const deadline = setTimeout(() => {
      this.#isStopped = true;
      this.courier.abortAttempts();
    }, graceMs);
    for (this.#pump(true); this.#inProgress.size > 0; this.#pump(true)) await Promise.all(this.#inProgress);
    this.#isStopped = true;
    clearTimeout(deadline);
    clearTimeout(this.#gathering);
    await this.queue.flush();
  }

  #pump(takesAnySize = false): void {
    const { queue, settings } = this.#parts;
    while (!this.#isStopped && queue.waitingBytes > 0) {
      if (
        this.#inProgress.size >= settings.sending_queue.num_consumers ||
        this.#bytesInProgress > MOST_BYTES_IN_PROGRESS
      )
        return;
      if (!takesAnySize && queue.waitingBytes < WORTH_SENDING_BYTES) {
        this.#gathering ??= setTimeout(() => {
          this.#gathering = undefined;
          this.#pump(true);
        }, GATHERING_MS);
        return;
      }
      const load = queue.take(MERGED_BYTES);
      if (load === undefined) return;
      this.#bytesInProgress += load.bytes.length;
      const work = this.#send(load).then(() => {
        this.#bytesInProgress -= load.bytes.length;
        this.#inProgress.delete(work);
        this.#pump();
      });
      this.#inProgress.add(work);
    }
  }

  async #send(load: Load): Promise<void> {
    const { courier } = this;
    for (let parcels: Parcel[] = [load]; !this.#isStopped;) {
      try {
        const leftovers: Leftover[] = [];
        for (const parcel of parcels) leftovers.push(...(await courier.deliver(parcel)));
        parcels = leftovers;
        return leftovers.length === 0 ? this.queue.remove(load) : await this.#keep(load, leftovers);
      } catch (error) {
        // On a full disk, say, the leftovers are tried again from memory. The load is still on disk for the next start.
        if (!courier.isStopped) this.#warnOfRefusal(messageOf(error));
        await courier.backOff().catch(() => (this.#isStopped = true));
      }
    }
  }

  /** What was refused becomes a dead letter. Anything else goes to the back of the queue, so that it blocks nothing. */
  async #keep(load: Load, leftovers: Leftover[]): Promise<void> {
    const { queue, deadLetters, store } = this.#parts;
    // A refusal comes without a wait, so one that finds no room would come round again at once.
    if (leftovers.some(({ isRefused, bytes }) => isRefused && !deadLetters.hasRoomFor(bytes)))
      await this.courier.backOff();
    const transaction = new Transaction();
    queue.removeWith(transaction, load);
    let deadLettered = 0;
    for (const leftover of leftovers) {
      const refusal = `the backend refuses ${leftover.records} of the ${queue.signal} records (${leftover.reason})`;
      if (leftover.isRefused && deadLetters.hasRoomFor(leftover.bytes)) {
        deadLetters.add(transaction, queue, leftover);
        deadLettered += leftover.records;
        this.#warnOfRefusal(`${refusal}; they are kept as dead letters`);
        continue;
      }
      if (leftover.isRefused)
        this.#warnOfRefusal(`${refusal}, and service.limits.dead_letter_bytes is reached; they stay queued`);
      queue.add(transaction, leftover);
    }
    await transaction.commit(store);
    this.counts.deadLettered += deadLettered;
  }
}
