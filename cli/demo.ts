import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../core/base/errors.ts";
import type { Service } from "../service/service.ts";
import { playAgent } from "../tasks/demo-agent.ts";
import { CONFIG_FILE, init } from "../tasks/init.ts";
import { readConfig, start } from "../tasks/run.ts";
import { setUp } from "./init.ts";
import { EXIT, print, printError, table } from "./output.ts";
import { serve } from "./serve.ts";

const PRINTED_WITHIN_MS = 5000;
/** The starter deployment, on a port of its own and without its log. */
const THROWAWAY_SETTINGS = [
  "receivers.otlp.protocols.grpc.endpoint=localhost:0",
  "receivers.otlp.protocols.http.enabled=false",
  "service.telemetry.logs.level=warn",
];

export async function demoCommand(options: { endpoint?: string; serve?: string; set?: string[] }): Promise<number> {
  if (options.serve !== undefined) return demoAndServe(options.serve, options.set);
  if (options.endpoint !== undefined) {
    await play(options.endpoint);
    await print("The findings go to that pipeline's exporters. With the starter rules, the last two give one each.");
    return EXIT.ok;
  }
  const directory = mkdtempSync(join(tmpdir(), "spanwatch-demo-"));
  try {
    init(directory, "");
    const service = await start(readConfig({ config: [join(directory, CONFIG_FILE)], set: THROWAWAY_SETTINGS }));
    await playThrough(service).finally(() => service.stop());
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
  await print('For a deployment of your own, run "spanwatch init DIR".');
  return EXIT.ok;
}

async function demoAndServe(directory: string, set: string[] | undefined): Promise<number> {
  const config = join(directory, CONFIG_FILE);
  if (!existsSync(config)) await setUp(directory);
  return serve({ config: [config], set }, async (service) => {
    try {
      await playThrough(service);
    } catch (error) {
      // The user may have changed the deployment in a way that shuts the demo out. It is still theirs to run.
      if (!(error instanceof UserError)) throw error;
      printError(error.message);
    }
    const addresses = Object.values(service.addresses).flatMap((protocols) => Object.entries(protocols));
    await print("Listening for your own app. Point it at one of these, with content capture on:\n");
    for (const [protocol, address] of addresses) {
      const name = protocol === "http" ? "http/protobuf" : protocol;
      await print(`  OTEL_EXPORTER_OTLP_ENDPOINT=http://${address} OTEL_EXPORTER_OTLP_PROTOCOL=${name}`);
    }
    await print(`\nThe config is ${config}. Ctrl-C stops.`);
  });
}

async function playThrough(service: Service): Promise<void> {
  const address = Object.values(service.addresses).find(({ grpc }) => grpc)?.grpc;
  if (address === undefined) throw new UserError("the demo is left out, since no receiver listens for gRPC");
  await play(address.replace(/^(0\.0\.0\.0|\[::\])?(?=:\d+$)/, "localhost"));
  await service.drained(PRINTED_WITHIN_MS);
}

async function play(endpoint: string): Promise<void> {
  await playAgent(endpoint.includes("://") ? endpoint : `http://${endpoint}`, async (played) => {
    await print(`\nThe demo agent has ${played.length} conversations, one trace each:\n`);
    await print(`${table(played.map(({ traceId, story }) => ["", traceId, story]))}\n`);
  });
}
