import type { Store, Write } from "./store.ts";

/** Everything that one request changes. Fill it and commit it without awaiting anything between. */
export class Transaction {
  readonly #writes: Write[] = [];
  readonly #followUps: ((isCommitted: boolean) => void)[] = [];

  write(write: Write): void {
    this.#writes.push(write);
  }

  /** Runs once the outcome is known, to publish or take back what was changed in memory. */
  afterwards(followUp: (isCommitted: boolean) => void): void {
    this.#followUps.push(followUp);
  }

  async commit(store: Store): Promise<void> {
    let isCommitted = false;
    try {
      await store.commit(this.#writes);
      isCommitted = true;
    } finally {
      for (const followUp of this.#followUps) followUp(isCommitted);
    }
  }
}
