import { readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Store } from "../core/state/store.ts";
import { startBackend } from "./support/backend.ts";
import { jsonLines, spanwatch } from "./support/cli.ts";
import { deployment, eventually } from "./support/deployment.ts";
import { chatSpan, post, span, traces } from "./support/otlp.ts";

const KILLS = Number(process.env.KILL_ROUNDS ?? 6);
const idsOf = (records: { spanId: string }[]) => new Set(records.map(({ spanId }) => spanId));
const missing = (wanted: Set<string>, got: Set<string>) => [...wanted].filter((id) => !got.has(id));

test(
  "kill -9 under load, with the backend down, loses no acknowledged span and no finding",
  { timeout: 30_000 + KILLS * 5000 },
  async () => {
    const backend = await startBackend();
    backend.goDown();
    const app = deployment({
      backend,
      config: { service: { pipelines: { "logs/siem": { exporters: ["otlp_http", "file"] } } } },
    });
    const acknowledged = { spans: new Set<string>(), findings: new Set<string>() };
    const unanswered: any[][] = [];

    const keepSending = async (http: string) => {
      for (;;) {
        // As a sender would, it tries again what it got no answer to.
        const batch = unanswered.pop() ?? [
          chatSpan("it is SECRET-42"),
          ...Array.from({ length: 15 }, () => chatSpan("fine ".repeat(100))),
        ];
        const status = await post(http, "traces", traces(batch)).then(
          (reply) => reply.status,
          () => undefined,
        );
        if (status === undefined) return unanswered.push(batch);
        expect(status).toBe(200);
        for (const { spanId } of batch) acknowledged.spans.add(spanId);
        acknowledged.findings.add(batch[0].spanId);
      }
    };
    for (const lifetimeMs of fc.sample(fc.noBias(fc.integer({ min: 30, max: 400 })), { seed: 3, numRuns: KILLS })) {
      const running = await app.spawn();
      const senders = Promise.all([1, 2, 3, 4].map(() => keepSending(running.http)));
      await sleep(lifetimeMs);
      running.child.kill("SIGKILL");
      await Promise.all([senders, running.exited]);
    }

    await backend.comeUp();
    const last = await app.spawn();
    await eventually(async () => expect(await last.metric("spanwatch_exporter_queue_bytes")).toBe(0));
    expect(acknowledged.findings.size).toBeGreaterThan(KILLS);
    expect(missing(acknowledged.spans, idsOf(backend.spans()))).toEqual([]);
    const events = backend.logs().filter(({ eventName }) => eventName === "spanwatch.finding");
    expect(missing(acknowledged.findings, idsOf(events))).toEqual([]);
    expect(events.length, "a retried request gives no second event").toBe(idsOf(events).size);
    expect(missing(acknowledged.findings, idsOf(app.findings()))).toEqual([]);
  },
);

test("SIGTERM sends what is queued and exits with 0; in an outage it keeps it for the next start", async () => {
  const backend = await startBackend(() => "handled");
  const app = deployment({ backend });
  const sent = [span(), span()];
  for (const [index, one] of sent.entries()) {
    const running = await app.spawn();
    expect((await post(running.http, "traces", traces([one]))).status).toBe(200);
    running.child.kill("SIGTERM");
    expect(await running.exited).toBe(0);
    expect(running.stderr.includes("stay on disk for the next start")).toBe(index === 0);
    backend.behaviour = () => 200;
  }
  expect(idsOf(backend.spans())).toEqual(idsOf(sent));
  const again = await app.spawn();
  expect([await again.metric("spanwatch_exporter_queue_bytes"), backend.spans().length]).toEqual([0, 2]);
});

test.skipIf(process.platform === "win32")(
  "when the store cannot grow, senders are told to retry and nothing acknowledged is lost",
  async () => {
    const backend = await startBackend(() => 503);
    const app = deployment({ backend });
    // Node ignores SIGXFSZ, so a write past this file size fails as it would on a full disk.
    const running = await app.spawn("ulimit -f 4096");
    const acknowledged: any[] = [];
    const statuses = new Set<number>();
    const send = async () => {
      const one = chatSpan("SECRET-7", { padding: "x".repeat(100_000) });
      const { status } = await post(running.http, "traces", traces([one]));
      if (status === 200) acknowledged.push(one);
      statuses.add(status);
    };
    for (let round = 0; round < 20; round++) await Promise.all([send(), send(), send()]);
    expect(statuses).toEqual(new Set([200, 503]));
    expect(running.stderr).toContain("cannot write to the store");

    running.child.kill("SIGKILL");
    await running.exited;
    backend.behaviour = () => 200;
    await app.start();
    await eventually(() =>
      expect([idsOf(backend.spans()), idsOf(app.findings())]).toEqual([idsOf(acknowledged), idsOf(acknowledged)]),
    );
  },
);

test("a queue whose exporter was renamed is kept, and the log says so", async () => {
  const backend = await startBackend(() => 503);
  const app = deployment({ backend });
  const first = await app.start();
  await post(first.http, "traces", traces([span()]));
  await first.service.stop();
  backend.behaviour = () => 200;

  const original = readFileSync(app.path("base.json"), "utf8");
  writeFileSync(app.path("base.json"), original.replaceAll("otlp_http", "otlp_http/new"));
  const renamed = await app.start();
  expect(renamed.log()).toContain('traces are queued for the exporter "otlp_http"');
  await renamed.service.stop();
  writeFileSync(app.path("base.json"), original);
  await (await app.start()).drained();
  expect(backend.spans()).toHaveLength(1);
});

test("data_dir is private, serves one process, and refuses a newer format", async () => {
  const app = deployment();
  const running = await app.spawn();
  await post(running.http, "traces", traces([chatSpan("SECRET-1")]));
  expect(statSync(app.path("data")).mode & 0o077).toBe(0);
  const second = await spanwatch(["run", ...app.configArgs]);
  expect([second.code, second.stderr]).toEqual([3, expect.stringContaining(`in use by process ${running.child.pid}`)]);
  running.child.kill("SIGKILL");
  await running.exited;

  const store = await Store.open(app.path("data"));
  await store.commit([{ table: "meta", key: ["format_version"], value: Buffer.from("99") }]);
  await store.close();
  await expect(app.start()).rejects.toThrow("has format 99");
});

test("the file exporter mends a line that a crash cut, follows an outside rotation, and keeps other text", async () => {
  const app = deployment();
  const { http, drained } = await app.start();
  const report = async () => (await post(http, "traces", traces([chatSpan("SECRET-1")])), drained());
  await report();
  const whole = readFileSync(app.path("findings.jsonl"), "utf8");
  writeFileSync(app.path("findings.jsonl"), `${whole}${whole.slice(0, 50)}${"x".repeat(200_000)}`);
  await report();
  expect(jsonLines(readFileSync(app.path("findings.jsonl"), "utf8"))).toHaveLength(2);

  renameSync(app.path("findings.jsonl"), app.path("findings.1"));
  writeFileSync(app.path("findings.jsonl"), '"a note"');
  await report();
  expect(jsonLines(readFileSync(app.path("findings.jsonl"), "utf8"))).toEqual([
    "a note",
    { resourceLogs: expect.anything() },
  ]);
});
