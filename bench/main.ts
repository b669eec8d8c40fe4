/** `npm run bench [-- CASE...]`: spanwatch and a real Collector, one after the other, under the same load. */
import { cpus } from "node:os";
import { Argument, Command } from "commander";
import { table } from "../cli/output.ts";
import { MIB } from "../core/base/limits.ts";
import { regexEngine } from "../core/text/regex-engine.ts";
import { type Contender, forwardingCollector, inspectingCollector, spanwatch } from "./contenders.ts";
import { loadCorpus } from "./corpus.ts";
import { type Load, measure, type Measurement } from "./measure.ts";
import { RequestMaker, USUAL_SHAPE } from "./requests.ts";

const MAIN_LOAD: Load = { ...USUAL_SHAPE, protocol: "http", gzip: false, connections: 4 };

interface Case {
  load: Partial<Load>;
  /** Each with the least ratio that spanwatch must reach, if there is one. */
  peers: [peer: Contender, target?: number][];
  memoryTarget?: number;
}

const besideForwarding = (load: Partial<Load>): Case => ({ load, peers: [[forwardingCollector]] });
const alone = (load: Partial<Load>): Case => ({ load, peers: [] });

const CASES: Record<string, Case> = {
  main: {
    load: {},
    peers: [
      [forwardingCollector, 1.5],
      [inspectingCollector, 30],
    ],
    memoryTarget: 256 * MIB,
  },
  mixed: { load: { spans: 512, genAiEvery: 10 }, peers: [[forwardingCollector], [inspectingCollector]] },
  grpc: besideForwarding({ protocol: "grpc" }),
  gzip: besideForwarding({ gzip: true }),
  json: besideForwarding({ encoding: "json" }),
  "one-span": besideForwarding({ spans: 1 }),
  usual: alone({}),
  "text-x10": alone({ textScale: 10 }),
  "messages-x10": alone({ historyTurns: 30 }),
  "attributes-x10": alone({ extraAttributes: 117 }),
  "spans-x5": alone({ spans: 640 }),
  "spans-x10": alone({ spans: 1280 }),
  "spans-x20": alone({ spans: 2560 }),
  "spans-x40": alone({ spans: 5120 }),
};

const command = new Command("npm run bench --")
  .addArgument(new Argument("[case...]").choices([...Object.keys(CASES), "all"]).default(["main"]))
  .option("--seconds <n>", "of load in each round", Number, 8)
  .option("--rounds <n>", "of which the median is reported", Number, 3)
  .option("--corpus <file...>", "real answers, as JSON lines with a text", [] as string[])
  .parse();
const options = command.opts<{ seconds: number; rounds: number; corpus: string[] }>();
const [chosen] = command.processedArgs as [string[]];

const corpus = loadCorpus(options.corpus);
console.log(`${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}, ${regexEngine().name}, ${corpus.name}`);
for (const [name, benchCase] of Object.entries(CASES)) {
  if (chosen.includes(name) || chosen.includes("all")) await runCase(name, benchCase);
}

async function runCase(name: string, { load: changes, peers, memoryTarget }: Case): Promise<void> {
  const load = { ...MAIN_LOAD, ...changes };
  const maker = new RequestMaker(load, corpus.texts);
  const rounds = new Map(
    [spanwatch, ...peers.map(([peer]) => peer)].map((contender) => [contender, [] as Measurement[]]),
  );
  // In turns, so that a slow spell of the machine falls on all alike.
  for (let round = 0; round < options.rounds; round++) {
    for (const [contender, measurements] of rounds)
      measurements.push(await measure(contender, load, maker, options.seconds));
  }
  const summaries = new Map(Array.from(rounds, ([contender, measurements]) => [contender, summarize(measurements)]));
  const ours = summaries.get(spanwatch)!;

  const transport = `${load.protocol} ${load.encoding}${load.gzip ? " gzip" : ""}`;
  console.log(
    `\n${name}: ${transport}, ${load.connections} connections, ${load.spans} spans of ${Math.round(ours.bytesPerSpan)} bytes a request`,
  );
  const rows = Array.from(summaries, ([contender, summary]) => [
    contender.name,
    ...[summary.spansPerCpuSecond, summary.spansPerSecond, summary.peakBytes / MIB].map(Math.round),
    ...[summary.ackMedianMs, summary.ackP99Ms].map((milliseconds) => Number(milliseconds.toFixed(1))),
    summary.findings,
  ]);
  console.log(table([["", "spans/CPU-s", "spans/s", "peak MiB", "ack p50 ms", "ack p99 ms", "findings"], ...rows]));
  for (const [peer, target] of peers) {
    const ratio = ours.spansPerCpuSecond / summaries.get(peer)!.spansPerCpuSecond;
    console.log(`${ratio.toFixed(2)} times ${peer.name}${target ? verdict(`${target} times`, ratio >= target) : ""}`);
  }
  if (memoryTarget)
    console.log(`Memory outside the store${verdict(`under ${memoryTarget / MIB} MiB`, ours.peakBytes < memoryTarget)}`);
}

/** The median round by CPU time, with the highest memory of any round. */
function summarize(rounds: Measurement[]): Measurement {
  const median = rounds.toSorted((a, b) => a.spansPerCpuSecond - b.spansPerCpuSecond)[rounds.length >>> 1]!;
  return { ...median, peakBytes: Math.max(...rounds.map(({ peakBytes }) => peakBytes)) };
}

function verdict(target: string, isMet: boolean): string {
  if (!isMet) process.exitCode = 1;
  return ` (target ${target}: ${isMet ? "met" : "MISSED"})`;
}
