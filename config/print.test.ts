import { expect, test } from "vitest";
import { stringify } from "yaml";
import type { Config } from "./load.ts";
import { readConfig } from "../tasks/run.ts";
import { exporterOf, folderWith, loadOver } from "../test/support/config-files.ts";

const WITH_SECRETS = `
receivers:
  findings: { trace_url: "https://jaeger.example/?id={trace_id}" }
processors:
  batch: { timeout: 1s }
extensions:
  file_storage: { directory: /var/lib/otelcol }
exporters:
  otlphttp:
    endpoint: https://me:hunter2@backend.example/otlp?token=hunter2&b=hunter2
    proxy_url: http://hunter2:p@ss@proxy.example:3128
    headers: { authorization: "Bearer hunter2 $$$$ $\${A}", x-id: 0123 }
    sending_queue: { storage: file_storage }
  otlp:
    endpoint: backend.example:4317
    headers: [{ name: api-key, value: hunter2 }]
    tls: { ca_file: ca.pem, cert_pem: public, key_pem: "hunter2\\nhunter2\\n" }
service:
  extensions: [file_storage]
  telemetry:
    metrics:
      readers: [{ periodic: { exporter: { otlp: { headers: { api-key: hunter2 } } } } }]
  pipelines:
    traces: { processors: [batch] }
`;

test("redacted output hides headers in both forms, private keys and credentials in URLs", () => {
  const printed = loadOver(WITH_SECRETS).print("redacted");
  expect(JSON.stringify(printed)).not.toMatch(/hunter2|ss@/);
  expect(printed).toMatchObject({
    receivers: { findings: { trace_url: "https://jaeger.example/?id={trace_id}" } },
    exporters: {
      otlphttp: {
        endpoint: "https://REDACTED@backend.example/otlp?token=REDACTED&b=REDACTED",
        headers: { authorization: "[REDACTED]" },
        timeout: "30s",
      },
      otlp: { headers: [{ name: "api-key", value: "[REDACTED]" }], tls: { cert_pem: "public", key_pem: "[REDACTED]" } },
    },
  });
});

test.each([
  ["YAML", stringify],
  ["JSON", JSON.stringify],
])("unredacted output as %s loads to the same settings from another folder", (_, write) => {
  const settingsOf = ({ trust, service, receivers, processors, exporters, extensions }: Config) => ({
    trust,
    service,
    components: [receivers, processors, exporters, extensions].flatMap((section) => [...section.values()]),
  });
  const config = loadOver(WITH_SECRETS);
  const again = readConfig({ config: [folderWith({ printed: write(config.print("unredacted")) })("printed")] });
  expect(settingsOf(again)).toEqual(settingsOf(config));
  expect(exporterOf(again).headers).toEqual({ authorization: "Bearer hunter2 $$ ${A}", "x-id": "0123" });
});
