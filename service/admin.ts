import { createServer, type Server } from "node:http";
import type { Config } from "../config/load.ts";
import { messageOf } from "../core/base/errors.ts";
import { type Address, formatAddress, listen } from "../core/net/address.ts";

interface Page {
  status: number;
  body: string;
}
type Pages = Map<string, () => Page | Promise<Page>>;

export interface AdminSources {
  isReady(): boolean;
  metricsRenderer(): Promise<() => Promise<string>>;
}

/** Serves `service.admin`, and the same pages where a Collector config expects its health check and its metrics. */
export class Admin {
  readonly #servers: Server[] = [];

  /** Resolves with the paths served at each address. */
  async start(config: Config, sources: AdminSources): Promise<Map<string, string[]>> {
    const served = new Map<string, string[]>();
    for (const { address, pages } of sitesOf(config, sources)) {
      const server = createServer((request, response) => {
        const page = pages.get(request.url?.split("?", 1)[0] ?? "") ?? notFound(pages);
        const answer = Promise.resolve(page()).catch((error: unknown) => ({
          status: 500,
          body: `${messageOf(error)}\n`,
        }));
        void answer.then(({ status, body }) => {
          response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(body);
        });
      });
      this.#servers.push(server);
      served.set(formatAddress(await listen(server, address)), [...pages.keys()]);
    }
    return served;
  }

  stop(): void {
    for (const server of this.#servers) server.close().closeAllConnections();
  }
}

function sitesOf({ service, extensions }: Config, sources: AdminSources): Iterable<{ address: Address; pages: Pages }> {
  const sites = new Map<string, { address: Address; pages: Pages }>();
  const at = (address: Address): Pages => {
    // service.admin and health_check have the same default.
    const site = sites.get(formatAddress(address)) ?? { address, pages: new Map() };
    sites.set(formatAddress(address), site);
    return site.pages;
  };
  let renderer: ReturnType<AdminSources["metricsRenderer"]> | undefined;
  const metrics = async (): Promise<Page> => ({
    status: 200,
    body: await (await (renderer ??= sources.metricsRenderer()))(),
  });
  const ready = (): Page =>
    sources.isReady() ? { status: 200, body: "ready\n" } : { status: 503, body: "not ready\n" };

  if (service.admin) {
    at(service.admin.endpoint)
      .set("/healthz", () => ({ status: 200, body: "ok\n" }))
      .set("/readyz", ready)
      .set("/metrics", metrics);
  }
  for (const extension of service.extensions.map((id) => extensions.get(id))) {
    if (extension?.kind === "probe") at(extension.settings.endpoint).set(extension.settings.path, ready);
  }
  const { level, address, readers } = service.telemetry.metrics;
  for (const scraped of level === "none" ? [] : [address, ...readers.map(({ pull }) => pull?.exporter.prometheus)]) {
    if (scraped) at(scraped).set("/metrics", metrics);
  }
  return sites.values();
}

function notFound(pages: Pages): () => Page {
  return () => ({ status: 404, body: `not found; try ${[...pages.keys()].join(", ")}\n` });
}
