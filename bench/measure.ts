import { setTimeout as sleep } from "node:timers/promises";
import type { Contender } from "./contenders.ts";
import type { RequestMaker, Shape } from "./requests.ts";
import { type Running, until, withRunning } from "./running.ts";
import { connect, type Transport } from "./senders.ts";
import { cpuSeconds } from "./usage.ts";

export type Load = Shape & Transport & { connections: number };

export interface Measurement {
  spansPerCpuSecond: number;
  spansPerSecond: number;
  bytesPerSpan: number;
  ackMedianMs: number;
  ackP99Ms: number;
  peakBytes: number;
  findings: number;
}

const WARM_UP_SECONDS = 3;
const MEMORY_SAMPLE_MS = 200;
/** With small requests, a finding in each would measure the reporting and not the path. */
const SPANS_PER_VIOLATION = 128;

/** Starts a contender, warms it up, and counts its CPU time from the first request until the last span has arrived. */
export async function measure(
  contender: Contender,
  load: Load,
  maker: RequestMaker,
  seconds: number,
): Promise<Measurement> {
  return withRunning(contender, load.protocol, MEMORY_SAMPLE_MS, async (running) => {
    const { pid } = running;
    await drive(contender, load, maker, running, WARM_UP_SECONDS);
    const before = { cpu: cpuSeconds(pid), time: performance.now() };
    const { spans, bytes, findings, acks } = await drive(contender, load, maker, running, seconds);
    acks.sort((a, b) => a - b);
    return {
      spansPerCpuSecond: spans / (cpuSeconds(pid) - before.cpu),
      spansPerSecond: (1000 * spans) / (performance.now() - before.time),
      bytesPerSpan: bytes / spans,
      ackMedianMs: acks[acks.length >>> 1]!,
      ackP99Ms: acks[Math.floor(acks.length * 0.99)]!,
      peakBytes: running.peakBytes(),
      findings,
    };
  });
}

/** Sends for a while, then waits until the sink has exactly what was sent, and each finding. */
async function drive(
  contender: Contender,
  load: Load,
  maker: RequestMaker,
  { port, sink }: Running,
  seconds: number,
): Promise<{ spans: number; bytes: number; findings: number; acks: number[] }> {
  const { counts } = sink;
  Object.assign(counts, { spans: 0, flaggedSpans: 0, findingEvents: 0 });
  const sent = { spans: 0, bytes: 0, violations: 0, acks: [] as number[] };
  const deadline = performance.now() + seconds * 1000;
  const keepSending = async (): Promise<void> => {
    const sender = connect(port, load);
    while (performance.now() < deadline) {
      const violates = sent.violations * SPANS_PER_VIOLATION <= sent.spans;
      const body = maker.next(violates);
      sent.violations += Number(violates);
      sent.spans += load.spans;
      sent.bytes += body.length;
      const start = performance.now();
      while (!(await sender.send(body))) await sleep(50);
      sent.acks.push(performance.now() - start);
    }
    await sender.close();
  };
  await Promise.all(Array.from({ length: load.connections }, keepSending));
  const isWhole = (): boolean =>
    counts.spans === sent.spans &&
    counts.flaggedSpans === (contender.flagsSpans ? sent.violations : 0) &&
    counts.findingEvents === (contender.sendsFindings ? sent.violations : 0);
  await until(isWhole, `the sink has ${sent.spans} spans and ${sent.violations} findings`);
  return { ...sent, findings: counts.flaggedSpans };
}
