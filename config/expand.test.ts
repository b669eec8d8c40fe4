import { beforeEach, expect, test, vi } from "vitest";
import { exporterOf, inExporter, loadOver, mistakeOf, withoutFolders } from "../test/support/config-files.ts";

const VARIABLES = {
  WORD: "word",
  EMPTY: "",
  UNSET: undefined,
  DIGITS: "0123",
  ODD: "a: [b #c",
  LIKE_YAML: "a: b # c",
  OUTER: "<${env:WORD}>",
  LOOP: "${env:LOOP}",
  FOLDER: "secrets",
  COUNT: "3",
  FLAG: "true",
  LIST: "[otlp, otpl]",
};

beforeEach(() => {
  for (const [name, value] of Object.entries(VARIABLES)) vi.stubEnv(name, value);
  return () => vi.unstubAllEnvs();
});

const header = (text: string) => inExporter(`headers:\n  a: ${text}`);

test.each([
  ["${env:WORD}", "word"],
  ["${WORD}", "word"],
  ["a${WORD}b${env:WORD}", "awordbword"],
  ["${WORD}${WORD}", "wordword"],
  ["$WORD costs 5$", "$WORD costs 5$"],
  ["$${WORD}", "${WORD}"],
  ["$$${WORD}", "$word"],
  ["a$$$$b", "a$$b"],
  ["${env:UNSET:-http://a:1/b}", "http://a:1/b"],
  ["${UNSET:-}", ""],
  ["${env:EMPTY:-fallback}", ""],
  ["${env:WORD:-${env:LOOP}}", "word"],
  ["${env:UNSET:-${env:UNSET:-${env:WORD}}}", "word"],
  ["${env:DIGITS}", "0123"],
  ["${env:ODD}", "a: [b #c"],
  ["${env:LIKE_YAML}", "a: b # c"],
  ["${env:OUTER}", "<word>"],
  ["Bearer ${file:secrets/token}", "Bearer from-file"],
  ["${file:${env:FOLDER}/token}", "from-file"],
])("%s gives %j", (text, expected) => {
  const config = loadOver(header(text), { "secrets/token": "\ufefffrom-file\r\n" });
  expect(exporterOf(config).headers.a).toBe(expected);
  expect(config.notices).toEqual([]);
});

test("a reference that fills a value gives a number or a boolean", () => {
  const config = loadOver(inExporter("sending_queue:\n  num_consumers: ${COUNT}\ntls:\n  insecure: ${UNSET:-${FLAG}}"));
  expect(exporterOf(config)).toMatchObject({ sending_queue: { num_consumers: 3 }, tls: { insecure: true } });
});

test("a file can give a block, with references and paths of its own", () => {
  const config = loadOver(inExporter("tls: ${file:tls/block.yaml}"), {
    "tls/block.yaml": "# ${UNSET}\nca_file: ca.pem\nserver_name_override: ${env:ODD}\n",
  });
  expect(exporterOf(config).tls).toMatchObject({
    ca_file: config.path("tls/ca.pem"),
    server_name_override: "a: [b #c",
  });
  expect(config.notices).toEqual([]);
});

test("an unset variable is empty, with one notice", () => {
  const config = loadOver(header("${env:UNSET}"));
  expect(exporterOf(config).headers.a).toBe("");
  expect(config.notices.map(withoutFolders)).toEqual(["my.yaml:4: the environment variable UNSET is not set"]);
});

test.each([
  [inExporter("endpoint: ${env:UNSET}"), /expected a URL.*\nmy.yaml:3: the environment variable UNSET is not set/],
  [header("${env:LOOP}"), /^my.yaml:4: a \$\{...\} reference leads back to itself/],
  [header("${vault:a}"), /^my.yaml:4: expected \$\{env:NAME\}/],
  [header("${env:1A}"), /^my.yaml:4: expected \$\{env:NAME\}/],
  [header("${file:absent}"), /^my.yaml:4: absent: cannot be read: no such file/],
  ["service::pipelines::traces::receivers: ${LIST}", /^my.yaml:1: \$\{env:LIST\}:1: .*did you mean "otlp"/],
])("%j is a mistake", (yaml, expected) => {
  expect(mistakeOf(() => loadOver(yaml))).toMatch(expected);
});
