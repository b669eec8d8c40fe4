import { describe, expect, test } from "vitest";
import { Store } from "../core/state/store.ts";
import { startBackend } from "./support/backend.ts";
import { deployment, eventually } from "./support/deployment.ts";
import { chatSpan, decode, encodeResponse, post, span, spansOf, traces } from "./support/otlp.ts";

const idsOf = (spans: { spanId: string }[]) => spans.map(({ spanId }) => spanId).sort();
const spans = (count: number, attributes = {}) => Array.from({ length: count }, () => span(attributes));
const PADDED = { padding: "x".repeat(10_000) };

async function deadLettersIn(directory: string) {
  const store = await Store.open(directory);
  const letters = [...store.keys("dead_letters")].flatMap((key) =>
    spansOf(decode("traces", store.get("dead_letters", key)!)),
  );
  await store.close();
  return letters;
}

describe("a backend in trouble", () => {
  test.each([401, 403, 404, 429, 500, 502, 503, 504, "reset", "hang", "down"])(
    "loses nothing through %s",
    async (fault) => {
      const backend = await startBackend((_, response) => {
        if (fault === "reset") response.destroy();
        return typeof fault === "number" ? fault : "handled";
      });
      if (fault === "down") backend.goDown();
      const config = { exporters: { otlp_http: { timeout: fault === "hang" ? "100ms" : "30s" } } };
      const { http, drained, metric } = await deployment({ backend, config }).start();
      const sent = spans(3);
      expect((await post(http, "traces", traces(sent))).status).toBe(200);
      await eventually(async () => expect(await metric("spanwatch_exporter_failed_attempts")).toBeGreaterThan(5));

      backend.behaviour = () => 200;
      if (fault === "down") await backend.comeUp();
      await drained();
      expect([...new Set(idsOf(backend.spans()))]).toEqual(idsOf(sent));
      expect(await metric("spanwatch_dead_letter_bytes")).toBe(0);
    },
  );

  test.each([
    ["seconds", () => "1"],
    ["a date", () => new Date(Date.now() + 2000).toUTCString()],
  ])("is left alone for as long as Retry-After says, in %s", async (_, value) => {
    const backend = await startBackend((_, response) =>
      backend.attempts.length > 1 ? 200 : (response.setHeader("retry-after", value()), 429),
    );
    const { http, drained } = await deployment({ backend }).start();
    await post(http, "traces", traces(spans(1)));
    await drained();
    expect(backend.attempts[1]!.at - backend.attempts[0]!.at).toBeGreaterThan(900);
  });

  test("that is busy gets its batch whole, however often it says so", async () => {
    const backend = await startBackend(() => (backend.attempts.length <= 12 ? 429 : 200));
    const { http, drained } = await deployment({ backend }).start();
    await post(http, "traces", traces(spans(8)));
    await drained();
    expect(backend.attempts.map(({ json }) => spansOf(json).length)).toEqual(Array(13).fill(8));
  });

  test("delays no other exporter", async () => {
    const backend = await startBackend(() => "handled");
    const app = deployment({ backend });
    await post((await app.start()).http, "traces", traces([chatSpan("SECRET-1")]));
    await eventually(() => expect(app.findings()).toHaveLength(1));
  });

  test("gets what it finds too large in smaller parts", async () => {
    const backend = await startBackend(({ bytes }) => (bytes.length > 35_000 ? 413 : 200));
    const app = deployment({ backend });
    const { http, drained, service } = await app.start();
    const [fitting, huge] = [spans(20, PADDED), span({ padding: "x".repeat(50_000) })];
    await post(http, "traces", traces([...fitting, huge]));
    await drained();
    await service.stop();
    expect(idsOf(backend.spans())).toEqual(idsOf(fitting));
    expect(idsOf(await deadLettersIn(app.path("data")))).toEqual([huge.spanId]);
  });

  test("that hangs up on a large body gets it in smaller parts too", async () => {
    const backend = await startBackend(({ bytes }, response) =>
      bytes.length > 1_100_000 ? (response.destroy(), "handled") : 200,
    );
    const { http, drained } = await deployment({ backend }).start();
    const sent = spans(300, PADDED);
    await post(http, "traces", traces(sent));
    await drained();
    expect(idsOf(backend.spans())).toEqual(idsOf(sent));
  });

  test.each([400, 500])("that answers one record with %i gets all the others, and that one is kept", async (status) => {
    const backend = await startBackend(({ bytes }, response) => {
      if (!bytes.includes("poison")) return 200;
      response.writeHead(status).end("cannot store the answer SECRET-9");
      return "handled";
    });
    const app = deployment({ backend });
    const { http, drained, service, metric, log } = await app.start();
    const [good, poison] = [spans(7), span({ poison: true })];
    await post(http, "traces", traces([...good.slice(0, 3), poison, ...good.slice(3)]));
    // Other traffic is what shows that a 500 is the record's fault.
    await eventually(async () => {
      await post(http, "traces", traces([good[good.push(span()) - 1]]));
      expect(await metric("spanwatch_exporter_dead_letter_records")).toBe(1);
    });
    await drained();
    await service.stop();
    expect(idsOf(backend.spans())).toEqual(idsOf(good));
    expect(idsOf(await deadLettersIn(app.path("data")))).toEqual([poison.spanId]);
    expect(log()).toContain(`HTTP ${status}`);
    expect(log()).not.toContain("SECRET");
  });

  test("that refuses one record in ten gets the other nine, and one that refuses all is not asked about each", async () => {
    const backend = await startBackend(({ bytes }) => (bytes.includes("poison") ? 400 : 200));
    const { http, drained, metric } = await deployment({ backend }).start();
    await post(http, "traces", traces(spans(300, { poison: true })));
    await drained();
    expect(backend.attempts.length).toBeLessThan(20);
    await post(
      http,
      "traces",
      traces(Array.from({ length: 300 }, (_, index) => span(index % 10 === 0 ? { poison: true } : {}))),
    );
    await drained();
    expect([backend.spans().length, await metric("spanwatch_exporter_dead_letter_records")]).toEqual([270, 330]);
  });

  test("that always forbids some records still gets the others, and those once it relents", async () => {
    const backend = await startBackend(({ bytes }) => (bytes.includes("poison") ? 403 : 200));
    const config = { exporters: { otlp_http: { sending_queue: { num_consumers: 2 } } } };
    const { http, drained } = await deployment({ backend, config }).start();
    const [poison, good] = [spans(4, { poison: true }), spans(10)];
    for (const one of poison) {
      await post(http, "traces", traces([one]));
      await eventually(() =>
        expect(backend.attempts.flatMap(({ json }) => idsOf(spansOf(json)))).toContain(one.spanId),
      );
    }
    await post(http, "traces", traces(good));
    await eventually(() => expect(idsOf(backend.spans())).toEqual(idsOf(good)));
    backend.behaviour = () => 200;
    await drained();
    expect(idsOf(backend.spans())).toEqual(idsOf([...poison, ...good]));
  });

  test("that fails most requests with 500 gets everything in the end", async () => {
    const backend = await startBackend(() => (backend.attempts.length % 7 === 0 ? 200 : 500));
    const { http, drained } = await deployment({ backend }).start();
    const sent = spans(30, { padding: "x".repeat(300_000) });
    for (const one of sent) await post(http, "traces", traces([one]));
    await drained();
    expect(idsOf(backend.spans())).toEqual(idsOf(sent));
  });

  test("keeps what it refuses in the queue once the dead letters are full", async () => {
    const backend = await startBackend(() => 400);
    const { http, drained, log } = await deployment({
      backend,
      config: { service: { limits: { dead_letter_bytes: 1000 } } },
    }).start();
    const sent = spans(1, PADDED);
    await post(http, "traces", traces(sent));
    await eventually(() => expect(log()).toContain("dead_letter_bytes is reached"));
    backend.behaviour = () => 200;
    await drained();
    expect(idsOf(backend.spans())).toEqual(idsOf(sent));
  });

  test("is not sent again what it partly rejected, and the rejection is counted", async () => {
    const backend = await startBackend((_, response) => {
      response.end(encodeResponse("traces", { partialSuccess: { rejectedSpans: 2, errorMessage: "too old" } }));
      return "handled";
    });
    const { http, drained, metric } = await deployment({ backend }).start();
    await post(http, "traces", traces(spans(3)));
    await drained();
    expect([backend.attempts.length, await metric("spanwatch_exporter_rejected_records")]).toEqual([1, 2]);
  });
});

describe("a full queue", () => {
  test("commits nothing of a request, not even its finding, until there is room", async () => {
    const backend = await startBackend(() => 503);
    const app = deployment({
      backend,
      config: { exporters: { otlp_http: { sending_queue: { max_bytes: "15KiB" } } } },
    });
    const { http, drained } = await app.start();
    const [first, second] = [span(PADDED), chatSpan("SECRET-1", PADDED)];
    expect((await post(http, "traces", traces([first]))).status).toBe(200);
    const refused = await post(http, "traces", traces([second]));
    expect([refused.status, refused.headers.get("retry-after"), await refused.text()]).toEqual([
      503,
      "1",
      expect.stringContaining("otlp_http is full"),
    ]);

    backend.behaviour = () => 200;
    await drained();
    expect([idsOf(backend.spans()), app.findings()]).toEqual([[first.spanId], []]);
    expect((await post(http, "traces", traces([second]))).status).toBe(200);
    await drained();
    expect([idsOf(backend.spans()), app.findings().length]).toEqual([idsOf([first, second]), 1]);
  });

  test("of findings holds back the telemetry that has one, and only that", async () => {
    const [backend, siem] = [await startBackend(), await startBackend(() => 503)];
    const exporters = { "otlp_http/siem": { endpoint: siem.url, sending_queue: { max_bytes: 100 } } };
    const config = { exporters, service: { pipelines: { "logs/siem": { exporters: ["otlp_http/siem"] } } } };
    const { http } = await deployment({ backend, config }).start();
    const statuses = [];
    for (const answer of ["SECRET-1", "SECRET-2", "fine"])
      statuses.push((await post(http, "traces", traces([chatSpan(answer)]))).status);
    expect(statuses).toEqual([200, 503, 200]);
  });

  test("with on_full: drop_oldest keeps the newest, and counts and reports the rest", async () => {
    const backend = await startBackend(() => 503);
    const otlp_http = { on_full: "drop_oldest", sending_queue: { max_bytes: "55KiB", num_consumers: 1 } };
    const { http, drained, metric, log } = await deployment({ backend, config: { exporters: { otlp_http } } }).start();
    const sent = spans(20, PADDED);
    for (const one of sent) {
      expect((await post(http, "traces", traces([one]))).status).toBe(200);
      await eventually(() => expect(backend.attempts).not.toEqual([]));
    }
    backend.behaviour = () => 200;
    await drained();
    expect(idsOf(backend.spans())).toEqual(idsOf([sent[0], ...sent.slice(-4)]));
    expect(await metric("spanwatch_exporter_dropped_records")).toBe(15);
    expect(log()).toContain("drop_oldest has dropped");
  });
});

test("small requests that waited are merged", async () => {
  const backend = await startBackend(() => 503);
  const app = deployment({ backend });
  const first = await app.start();
  const sent = spans(30);
  for (const one of sent) await post(first.http, "traces", traces([one]));
  await first.service.stop();
  backend.behaviour = () => 200;
  await (await app.start()).drained();
  expect([backend.accepted.length, idsOf(backend.spans())]).toEqual([1, idsOf(sent)]);
});
