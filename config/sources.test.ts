import { resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { readConfig } from "../tasks/run.ts";
import { BASE, exporterOf, folderWith, inExporter, loadOver, mistakeOf } from "../test/support/config-files.ts";

describe("several sources", () => {
  test("maps merge, lists are replaced, and each path starts from its own file", () => {
    const path = folderWith({
      "a/base.yaml": BASE,
      "b/one.yaml": inExporter("headers: { a: 1, b: 1 }\ntls: { ca_file: ca.pem, cipher_suites: [x, y] }"),
      "c/two.yaml": inExporter("headers: { b: 2 }\ntls: { cert_file: ../c.pem, key_file: /k.pem, cipher_suites: [z] }"),
      "empty.yaml": "# nothing yet\n",
    });
    const config = readConfig({
      config: [path("a/base.yaml"), path("b/one.yaml"), `file:${path("c/two.yaml")}`, path("empty.yaml")],
    });
    expect(exporterOf(config)).toMatchObject({
      headers: { a: "1", b: "2" },
      tls: { ca_file: path("b/ca.pem"), cert_file: path("c.pem"), key_file: "/k.pem", cipher_suites: ["z"] },
    });
    expect(config.service.data_dir).toBe(path("a/data"));
  });

  test("env:, yaml: and --set apply in order, with paths from the working folder", () => {
    vi.stubEnv("CONFIG", BASE);
    onTestFinished(() => void vi.unstubAllEnvs());
    const config = readConfig({
      config: ["env:CONFIG", "yaml:exporters::otlphttp: { timeout: 1s, encoding: json }"],
      set: [
        "exporters.otlphttp.timeout=2s",
        "exporters::otlphttp::headers::a.b=c=d",
        "service.genai.length_limits=[1, 2]",
        "service.data_dir=state",
        "receivers.otlp.protocols.http=",
      ],
    });
    expect(exporterOf(config)).toMatchObject({ timeout: 2000, encoding: "json", headers: { "a.b": "c=d" } });
    expect(config.service).toMatchObject({ data_dir: resolve("state"), genai: { length_limits: [1, 2] } });
    expect(config.receivers.get("otlp")?.settings).toMatchObject({ protocols: { http: { endpoint: { port: 4318 } } } });
  });

  test.each([
    [{ config: ["absent.yaml"] }, "absent.yaml: cannot be read: no such file or directory"],
    [{ config: ["env:SPANWATCH_UNSET"] }, "env:SPANWATCH_UNSET: the variable is not set"],
    [{ config: ["https://localhost/a.yaml"] }, "a config is not fetched over HTTP"],
    [{ config: ["yaml:"] }, "the config is empty"],
    [{ config: [`yaml:${BASE}`], set: ["service.data_dir"] }, "--set takes key=value"],
    [
      { config: [`yaml:${BASE}`], set: ["service.datadir=a"] },
      '--set service.datadir:1: service: unknown key "datadir"',
    ],
  ])("a bad source says why: %#", (sources, expected) => {
    expect(mistakeOf(() => readConfig(sources))).toContain(expected);
  });
});

describe("spellings", () => {
  const data = parse(BASE);
  test.each(
    Object.entries({
      block: stringify(data, { indent: 4, indentSeq: false }),
      flow: stringify(data, { collectionStyle: "flow" }),
      "quoted keys": stringify(data, { defaultStringType: "QUOTE_SINGLE", defaultKeyType: "QUOTE_DOUBLE" }),
      JSON: JSON.stringify(data),
      "JSON with tabs": JSON.stringify(data, null, "\t"),
      "JSON with escaped slashes": JSON.stringify(data).replaceAll("/", "\\/"),
      CRLF: BASE.replaceAll("\n", "\r\n"),
      CR: `# note\n${BASE}`.replaceAll("\n", "\r"),
      "a byte order mark": `\ufeff${BASE}`,
      "a byte order mark before ---": `\ufeff---\n${BASE}`,
      "document markers": `%YAML 1.2\n---\n${BASE}...\n`,
      "empty documents around it": `---\n# generated\n---\n${BASE}---\n`,
      "comments and blank lines": BASE.replaceAll("\n", "  # note\n\n"),
      "{} for no value": BASE.replace("grpc:", "grpc: {}"),
      "~ for no value": BASE.replace("grpc:", "grpc: ~"),
      "a folded scalar": BASE.replace("endpoint: ", "endpoint: >-\n      "),
      "a tag": BASE.replace("endpoint: ", "endpoint: !!str "),
      anchors: BASE.replace("otlp:", "&in otlp:").replace("[otlp]", "[*in]"),
      "empty connectors": `${BASE}connectors: {}\n`,
    }),
  )("%s", (_, yaml) => {
    const path = folderWith({ "plain.yaml": BASE, "my.yaml": yaml });
    const printed = (name: string) => readConfig({ config: [path(name)] }).print("unredacted");
    expect(printed("my.yaml")).toEqual(printed("plain.yaml"));
  });

  test("a merge key gives way to the map's own keys, and to earlier maps in its list", () => {
    const config = loadOver(`exporters:
  otlphttp/a: &a { timeout: 1s, encoding: json }
  otlphttp/b: &b { timeout: 2s, compression: zstd }
  otlphttp:
    encoding: proto
    <<: [*a, *b]`);
    expect(exporterOf(config)).toMatchObject({ timeout: 1000, encoding: "proto", compression: "zstd" });
  });

  test("lines are counted right with CRLF and a byte order mark", () => {
    expect(mistakeOf(() => loadOver("\ufeffservice:\r\n\r\n  datadir: a\r\n"))).toMatch(/^my.yaml:3: /);
  });

  test("UTF-16 is named as the cause", () => {
    expect(mistakeOf(() => loadOver(Buffer.from(`\ufeff${BASE}`, "utf16le")))).toMatch(/^my.yaml: .*UTF-16.*as UTF-8/);
  });
});
