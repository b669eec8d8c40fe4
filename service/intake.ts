import { messageOf } from "../core/base/errors.ts";
import type { Limits } from "../core/base/limits.ts";
import { Refusal } from "../core/base/refusal.ts";
import { DEFAULT_TENANT, type Carryover, type Runner } from "../core/detect/runner.ts";
import { Coverage, type CoverageRow } from "../core/finding/coverage.ts";
import { countRecords } from "../core/otlp/records.ts";
import type { Request } from "../core/otlp/request.ts";
import type { Mark, StoredMarks } from "../core/state/marks.ts";
import type { Store } from "../core/state/store.ts";
import { Transaction } from "../core/state/transaction.ts";
import { withoutForgedKeys } from "./forged.ts";
import type { ResultRoute, Route } from "./graph.ts";
import type { Outlet } from "./outlet.ts";
import { costOf } from "./queue.ts";
import { rewrite } from "./rewrite.ts";
import { tokenMask } from "./tokens.ts";

/** An encoded request on its way into queues. */
export interface Shipment {
  outlets: readonly Outlet[];
  bytes: Buffer;
  records: number;
}

interface Plan {
  shipments: Shipment[];
  carryover: Carryover;
  rows: CoverageRow[];
}

export interface IntakeParts {
  limits: Limits;
  runner: Runner;
  store: Store;
  marks: StoredMarks;
  resultRoutes: readonly ResultRoute[];
}

/** The way of a request: detectors, splice, and one commit. */
export class Intake {
  readonly #parts: IntakeParts;

  constructor(parts: IntakeParts) {
    this.#parts = parts;
  }

  /** Resolves, with its results counted, when the request and its findings are on disk. @throws Refusal */
  async take(request: Request, route: Route): Promise<CoverageRow[]> {
    if (request.records === 0) return [];
    // During an outage, senders are turned away before any work is spent on them.
    for (const { outlets } of route.branches)
      for (const outlet of outlets) requireRoom(outlet, costOf(request.bytes.length));

    const { shipments, carryover, rows } = this.#plan(withoutForgedKeys(request, this.#parts.limits), route);
    await this.commit(shipments, carryover.marks);
    carryover.onCommitted();
    return rows;
  }

  /** Keeps no result, so that they are all garbage before the wait for the disk would make them old. */
  #plan(request: Request, route: Route): Plan {
    const now = Date.now();
    const run = this.#parts.runner.begin(now);
    const inspected = run.inspect(request, DEFAULT_TENANT, route.detectors);
    run.settle();

    const mask = tokenMask(request);
    mask?.apply(inspected);
    const shipments = route.branches.map((branch): Shipment => {
      const bytes = rewrite(request, inspected, branch, mask?.edits);
      return { outlets: branch.outlets, bytes, records: request.records };
    });
    for (const { source, signal, outlets } of this.#parts.resultRoutes) {
      const bytes = source.encode(signal, inspected, route.isForwarded, now);
      if (bytes) shipments.push({ outlets, bytes, records: countRecords(bytes) });
    }
    const coverage = new Coverage();
    coverage.count(inspected);
    return { shipments, carryover: run.carryover, rows: coverage.rows };
  }

  /** All or nothing. @throws Refusal */
  async commit(shipments: readonly Shipment[], marks?: ReadonlyMap<string, Mark>): Promise<void> {
    const costs = new Map<Outlet, number>();
    for (const { outlets, bytes } of shipments) {
      for (const outlet of outlets) costs.set(outlet, (costs.get(outlet) ?? 0) + costOf(bytes.length));
    }
    for (const [outlet, cost] of costs) requireRoom(outlet, cost);
    for (const [outlet, cost] of costs) if (outlet.dropsOldest) outlet.dropOldestFor(cost);

    const transaction = new Transaction();
    for (const { outlets, bytes, records } of shipments)
      for (const { queue } of outlets) queue.add(transaction, { bytes, records, strikes: 0 });
    if (marks) this.#parts.marks.add(transaction, marks);
    try {
      await transaction.commit(this.#parts.store);
    } catch (error) {
      throw new Refusal("retry", messageOf(error));
    }
  }
}

function requireRoom({ queue, dropsOldest }: Outlet, cost: number): void {
  if (dropsOldest || queue.hasRoomFor(cost)) return;
  const limit = `${queue.capacity} bytes (sending_queue.max_bytes)`;
  throw new Refusal("retry", `the ${queue.signal} queue of the exporter ${queue.exporter} is full at ${limit}`);
}
