import type { Config } from "../config/load.ts";
import { messageOf } from "../core/base/errors.ts";
import { type Logger, throttled } from "../core/base/log.ts";
import type { Inlet } from "../core/component.ts";
import { Runner } from "../core/detect/runner.ts";
import type { CoverageRow } from "../core/finding/coverage.ts";
import { ByteBudget } from "../core/net/body.ts";
import type { Signal } from "../core/otlp/schema.ts";
import { StoredMarks } from "../core/state/marks.ts";
import { Store } from "../core/state/store.ts";
import { Admin } from "./admin.ts";
import { assemble, type Assembly, genAiSettings } from "./assemble.ts";
import { CoverageReporter } from "./coverage.ts";
import { buildGraph, type Graph, type Route } from "./graph.ts";
import { Intake } from "./intake.ts";
import { type Measured, prometheusRenderer, Tally } from "./metrics.ts";
import { Outlets } from "./outlets.ts";
import { Reloader } from "./reloader.ts";

const RELOAD_CHECK_MS = 1000;
const SWEEP_MS = 60_000;

/** A running spanwatch. */
export class Service {
  /** By receiver id and protocol, the address that is listened on. */
  readonly addresses: Record<string, Record<string, string>> = {};
  readonly #config: Config;
  readonly #assembly: Assembly;
  readonly #store: Store;
  readonly #log: Logger;
  readonly #marks: StoredMarks;
  readonly #outlets: Outlets;
  readonly #graph: Graph;
  readonly #intake: Intake;
  readonly #coverage: CoverageReporter[];
  readonly #measured: Measured;
  readonly #admin = new Admin();
  readonly #timers: NodeJS.Timeout[] = [];
  #isReady = false;
  #stopped: Promise<void> | undefined;

  /** Resolves when every receiver listens. @throws UserError, with nothing left open. */
  static async start(config: Config, log: Logger): Promise<Service> {
    const assembly = assemble(config, log);
    for (const notice of assembly.notices) log.warn(notice);
    const service = new Service(config, assembly, await Store.open(config.service.data_dir), log);
    try {
      await service.#start();
    } catch (error) {
      await service.stop();
      throw error;
    }
    return service;
  }

  private constructor(config: Config, assembly: Assembly, store: Store, log: Logger) {
    const { limits } = config.service;
    const detectors = [...assembly.detectors.values()];
    this.#config = config;
    this.#assembly = assembly;
    this.#store = store;
    this.#log = log;
    this.#marks = new StoredMarks(store, limits.state_bytes);
    this.#outlets = new Outlets(store, assembly.exporters, limits, log);
    this.#graph = buildGraph(config.pipelines, assembly, (exporter, signal) => this.#outlets.get(exporter, signal));
    const runner = new Runner({ detectors, genai: genAiSettings(config), limits, marks: this.#marks });
    this.#intake = new Intake({ limits, runner, store, marks: this.#marks, resultRoutes: this.#graph.resultRoutes });
    this.#coverage = this.#graph.resultRoutes
      .filter(({ signal }) => signal === "logs")
      .map((route) => new CoverageReporter(route, detectors, this.#intake, log));
    this.#measured = {
      accepted: new Tally(),
      rejected: new Tally(),
      refused: new Tally(),
      results: new Tally(),
      outlets: this.#outlets.all,
      deadLetters: this.#outlets.deadLetters,
      budget: new ByteBudget(limits.in_flight_bytes),
      reloader: new Reloader(assembly.reloadables, log),
    };
  }

  /** Reads policies, keys and certificates again. */
  reload(): void {
    this.#measured.reloader.reload("all");
  }

  /** Resolves when all that is queued has been sent, or after the time given. */
  drained(timeoutMs: number): Promise<void> {
    return this.#outlets.drained(timeoutMs);
  }

  /** Answers the requests in progress and sends what it quickly can. The rest waits on disk for the next start. */
  stop(): Promise<void> {
    return (this.#stopped ??= this.#stop());
  }

  async #start(): Promise<void> {
    const sources = { isReady: () => this.#isReady, metricsRenderer: () => prometheusRenderer(this.#measured) };
    for (const [address, paths] of await this.#admin.start(this.#config, sources)) {
      this.#log.info(`serving ${paths.join(", ")} on http://${address}`);
    }
    for (const [id, listener] of this.#assembly.listeners) {
      this.addresses[id] = await listener.start(this.#inletFor(id));
      for (const [protocol, address] of Object.entries(this.addresses[id])) {
        this.#log.info({ component: id }, `listening for ${protocol} on ${address}`);
      }
    }
    this.#outlets.start();
    this.#every(RELOAD_CHECK_MS, () => this.#measured.reloader.reload("changed"));
    this.#every(SWEEP_MS, () => this.#marks.sweep(Date.now()));
    for (const reporter of this.#coverage) this.#every(reporter.intervalMs, () => reporter.report(true));
    this.#isReady = true;
    this.#log.info("ready");
  }

  async #stop(): Promise<void> {
    this.#isReady = false;
    for (const timer of this.#timers) clearInterval(timer);
    await Promise.all(Array.from(this.#assembly.listeners.values(), (listener) => listener.stop()));
    await Promise.all(this.#coverage.map((reporter) => reporter.report(false)));
    await this.#outlets.stop();
    await this.#store.close();
    this.#admin.stop();
  }

  #every(intervalMs: number, job: () => void | Promise<void>): void {
    const run = async (): Promise<void> => job();
    this.#timers.push(
      setInterval(() => void run().catch((error: unknown) => this.#log.error(messageOf(error))), intervalMs),
    );
  }

  #inletFor(receiver: string): Inlet {
    const routes = this.#graph.routes.get(receiver) ?? new Map<Signal, Route>();
    const { budget, accepted, rejected, refused } = this.#measured;
    const warn = throttled((message) => this.#log.warn({ component: receiver }, message), 10_000);
    return {
      signals: new Set(routes.keys()),
      budget,
      consume: async (request) => {
        const { signal } = request;
        this.#count(await this.#intake.take(request, routes.get(signal)!));
        accepted.add(request.records, { receiver, signal });
        if (!request.rejected) return;
        rejected.add(request.rejected.count, { receiver, signal });
        warn(`rejected ${request.rejected.count} records of a ${signal} request: ${request.rejected.reason}`);
      },
      countRefusal: (signal, { kind, message }) => {
        refused.add(1, { receiver, signal, reason: kind });
        warn(`refused a ${signal} request: ${message}`);
      },
    };
  }

  #count(rows: readonly CoverageRow[]): void {
    for (const reporter of this.#coverage) reporter.add(rows);
    for (const { detector, status, reason = "", count } of rows)
      this.#measured.results.add(count, { detector, status, reason });
  }
}
