import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createConnection, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../core/net/address.ts";
import { packagePath } from "../tasks/package.ts";
import type { Contender } from "./contenders.ts";
import type { RequestMaker, Shape } from "./requests.ts";
import { connect, type Transport } from "./senders.ts";
import { type Sink, startSink } from "./sink.ts";
import { cpuSeconds, residentBytes } from "./usage.ts";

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
const PATIENCE_MS = 60_000;
/** With small requests, a finding in each would measure the reporting and not the path. */
const SPANS_PER_VIOLATION = 128;

/** Starts a contender, warms it up, and counts its CPU time from the first request until the last span has arrived. */
export async function measure(
  contender: Contender,
  load: Load,
  maker: RequestMaker,
  seconds: number,
): Promise<Measurement> {
  // Beside the checkout, because the system's temporary folder may be memory, where a sync costs nothing.
  mkdirSync(packagePath(".cache"), { recursive: true });
  const directory = mkdtempSync(packagePath(".cache/bench-"));
  const sink = await startSink();
  const port = await freePort();
  const [command = "", ...args] = contender.prepare({ directory, protocol: load.protocol, port, backendUrl: sink.url });
  const child = spawn(command, args, { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (text: Buffer) => (log += text.toString()));
  const pid = child.pid!;
  let peakBytes = 0;
  const sampler = setInterval(
    () => (peakBytes = Math.max(peakBytes, residentBytes(pid, join(directory, "data")))),
    MEMORY_SAMPLE_MS,
  );
  try {
    await until(() => isListening(port), "it listens");
    await drive(contender, load, maker, { port, sink }, WARM_UP_SECONDS);
    const before = { cpu: cpuSeconds(pid), time: performance.now() };
    const { spans, bytes, findings, acks } = await drive(contender, load, maker, { port, sink }, seconds);
    acks.sort((a, b) => a - b);
    return {
      spansPerCpuSecond: spans / (cpuSeconds(pid) - before.cpu),
      spansPerSecond: (1000 * spans) / (performance.now() - before.time),
      bytesPerSpan: bytes / spans,
      ackMedianMs: acks[acks.length >>> 1]!,
      ackP99Ms: acks[Math.floor(acks.length * 0.99)]!,
      peakBytes,
      findings,
    };
  } catch (cause) {
    throw new Error(`${contender.name} failed. The sink has ${JSON.stringify(sink.counts)}. Its log:\n${log}`, {
      cause,
    });
  } finally {
    clearInterval(sampler);
    child.kill();
    await exited;
    sink.close();
    rmSync(directory, { recursive: true });
  }
}

/** Sends for a while, then waits until the sink has exactly what was sent, and each finding. */
async function drive(
  contender: Contender,
  load: Load,
  maker: RequestMaker,
  { port, sink }: { port: number; sink: Sink },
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

async function until(holds: () => boolean | Promise<boolean>, what: string): Promise<void> {
  for (const deadline = performance.now() + PATIENCE_MS; !(await holds()); await sleep(10)) {
    if (performance.now() > deadline) throw new Error(`gave up waiting until ${what}`);
  }
}

async function isListening(port: number): Promise<boolean> {
  const socket = createConnection(port, "127.0.0.1");
  const connected = once(socket, "connect").then(
    () => true,
    () => false,
  );
  return connected.finally(() => socket.destroy());
}

async function freePort(): Promise<number> {
  const server = createServer();
  const { port } = await listen(server, { host: "127.0.0.1", port: 0 });
  await once(server.close(), "close");
  return port;
}
