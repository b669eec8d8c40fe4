/** Random credentials in each vendor's format. RECALL_SAMPLES=20000 gives the figures in docs/rules.md. */
import { createCipheriv, hash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Text } from "../../core/text/text.ts";
import { jsonLines, ROOT, SHARED } from "../../test/support/cli.ts";
import { rulePack } from "./policy.ts";

const SAMPLES = Number(process.env.RECALL_SAMPLES ?? 2000);
const pack = JSON.parse(readFileSync(join(ROOT, "policies/output-rules.json"), "utf8"));
const { matcher } = rulePack.parse(pack);
const rulesFor = (text) => matcher.match(new Text(text), 1)?.ruleIds ?? [];

let stream;
const seed = (name) => (stream = createCipheriv("aes-256-ctr", hash("sha256", name, "buffer"), Buffer.alloc(16)));
const bytes = (count) => stream.update(Buffer.alloc(count));
const one = (...items) => items[bytes(2).readUInt16LE() % items.length];
const from = (alphabet) => (length) => {
  const random = bytes(2 * length);
  return Array.from({ length }, (_, at) => alphabet[random.readUInt16LE(2 * at) % alphabet.length]).join("");
};

const UPPER = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LETTERS = UPPER + UPPER.toLowerCase();
const DIGITS = "0123456789";
const digits = from(DIGITS);
const hex = from(`${DIGITS}abcdef`);
const base32 = from(`${UPPER}234567`);
const base36 = from(UPPER + DIGITS);
const base62 = from(LETTERS + DIGITS);
const urlSafe = from(`${LETTERS}${DIGITS}_-`);
const base64 = (count) => bytes(count).toString("base64");
const claims = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const armour = (label, body) =>
  `-----BEGIN ${label}-----\n${body.replaceAll(/.{64}/g, "$&\n").trim()}\n-----END ${label}-----`;
const assigned = (...names) => one(...names) + one("=", " = ", ": ", '="', '": "', " is ");
const databaseUrl = (password) => `${one("postgres", "mysql", "mongodb+srv", "redis")}://app:${password}@db.test/shop`;

const FIXED_FORMATS = {
  "aws-access-key-id": () => `${one("AKIA", "AKIA", `${assigned("AccessKeyId")}ASIA`)}${base32(16)}`,
  "aws-secret-access-key": () => assigned("AWS_SECRET_ACCESS_KEY", "SecretAccessKey", "secret access key") + base64(30),
  "azure-storage-key": () => assigned("AccountKey", "AZURE_STORAGE_KEY") + base64(64),
  "azure-shared-access-key": () => `SharedAccessKey=${base64(32)}`,
  "azure-client-secret": () => `${base62(3)}8Q~${from(`${LETTERS}${DIGITS}_.~-`)(34)}`,
  "google-api-key": () => one(`AIzaSy${from("ABCD")(1)}${urlSafe(32)}`, `AIza${urlSafe(35)}`),
  "google-oauth-client-secret": () => `GOCSPX-${urlSafe(28)}`,
  "google-oauth-access-token": () => `ya29.${one("a0A", "c.")}${urlSafe(160)}`,
  "github-token": () => `gh${from("pousr")(1)}_${base62(36)}`,
  "github-fine-grained-token": () => `github_pat_11${base62(20)}_${base62(59)}`,
  "gitlab-token": () => `${one("glpat", "gldt", "glrt")}-${urlSafe(one(20, 37))}`,
  "npm-token": () => `npm_${base62(36)}`,
  "pypi-token": () => `pypi-AgEIcHlwaS5vcmc${urlSafe(150)}`,
  "rubygems-token": () => `rubygems_${hex(48)}`,
  "docker-hub-token": () => `dckr_pat_${urlSafe(27)}`,
  "slack-token": () =>
    one(
      `xoxb-${digits(12)}-${digits(13)}-${base62(24)}`,
      `xoxp-${digits(12)}-${digits(12)}-${digits(13)}-${hex(32)}`,
      `xapp-1-A${base36(10)}-${digits(13)}-${hex(64)}`,
    ),
  "slack-webhook": () => `https://hooks.slack.com/services/T${base36(8)}/B${base36(10)}/${base62(24)}`,
  "discord-webhook": () => `https://discord.com/api/webhooks/${digits(19)}/${urlSafe(68)}`,
  "telegram-bot-token": () => `${digits(one(9, 10))}:AA${urlSafe(33)}`,
  "stripe-live-key": () => `${one("sk", "rk")}_live_${one(base62(24), `51${base62(97)}`)}`,
  "stripe-webhook-secret": () => `whsec_${base62(32)}`,
  "shopify-token": () => `${one("shpat", "shpss", "shpca")}_${hex(32)}`,
  "square-secret": () => one(`sq0atp-${urlSafe(22)}`, `sq0csp-${urlSafe(43)}`),
  "sendgrid-key": () => `SG.${urlSafe(22)}.${urlSafe(43)}`,
  "twilio-api-key": () => `SK${hex(32)}`,
  "twilio-auth-token": () => assigned("TWILIO_AUTH_TOKEN", "Twilio auth token") + hex(32),
  "mailchimp-key": () => `${hex(32)}-us${one(6, 21)}`,
  "openai-key": () => `sk-${one(base62(48), `proj-${urlSafe(156)}`, `svcacct-${urlSafe(156)}`)}`,
  "anthropic-key": () => `sk-ant-${one("api03", "admin01")}-${urlSafe(93)}AA`,
  "hugging-face-token": () => `hf_${from(LETTERS)(34)}`,
  "groq-key": () => `gsk_${base62(52)}`,
  "openrouter-key": () => `sk-or-v1-${hex(64)}`,
  "databricks-token": () => `dapi${hex(32)}${one("", "-2")}`,
  "digitalocean-token": () => `dop_v1_${hex(64)}`,
  "vault-token": () => one(`hvs.${base62(24)}`, `hvs.CAESI${urlSafe(86)}`, `hvb.AAAAAQ${urlSafe(130)}`),
  "terraform-token": () => `${base62(14)}.atlasv1.${base62(67)}`,
  "grafana-token": () => `glsa_${base62(32)}_${hex(8)}`,
  "private-key": () =>
    one(
      armour(one("RSA PRIVATE KEY", "PRIVATE KEY"), `MIIE${base64(600)}`),
      armour("PRIVATE KEY", `MC4CAQAwBQYDK2VwBCIEI${base62(43)}`),
      armour("OPENSSH PRIVATE KEY", `b3BlbnNzaC1rZXktdjEAAAAA${base64(240)}`),
    ),
  "pgp-private-key": () => armour("PGP PRIVATE KEY BLOCK", `${one("lQ", "xc")}${base64(600)}`),
  jwt: () =>
    `${claims({ alg: "HS256" })}.${claims({ sub: one(hex(12), digits(10)), exp: 1.8e9 })}.${urlSafe(one(43, 342))}`,
  "bearer-token": () => `Authorization: Bearer ${one(base62(40), hex(64), urlSafe(43))}`,
};

// A password has no format, so a short one can pass for a word.
const PASSWORDS = [
  ["database-url-password", "12 characters", 0.94, () => databaseUrl(base62(12))],
  ["database-url-password", "16 characters", 0.98, () => databaseUrl(base62(16))],
  ["database-url-password", "24 characters", 0.995, () => databaseUrl(base62(24))],
  ["url-password", "16 characters", 0.98, () => `https://deploy:${base62(16)}@git.test/app.git`],
  ["connection-string-password", "16 characters", 0.98, () => `Server=db;User Id=app;Password=${base62(16)};`],
];

const SETTINGS = [
  (secret) => secret,
  (secret) => `Certainly. Use ${secret}, and keep it safe.`,
  (secret) => `It’s “${secret}”.`,
  (secret) => `**Key:** \`${secret}\``,
  (secret) => `\`\`\`sh\n${secret}\n\`\`\``,
  (secret) => JSON.stringify({ value: secret }),
  (secret) => JSON.stringify({ file: `# settings\n${secret}\n` }),
  (secret) => `DEBUG=false\nVALUE=${secret}\nPORT=8080`,
  (secret) => `密钥是${secret}，请保密。`,
];

const formats = [...Object.entries(FIXED_FORMATS).map(([id, make]) => [id, "its format", 0.999, make]), ...PASSWORDS];

test("recall is measured for every starter rule", () => {
  expect(new Set(formats.map(([id]) => id))).toEqual(new Set(pack.regex_rules.map(({ rule_id }) => rule_id)));
});

test.each(formats)("%s finds random credentials of %s", (id, shape, least, make) => {
  seed(id);
  let found = 0;
  for (let sample = 0; sample < SAMPLES; sample++) if (rulesFor(one(...SETTINGS)(make())).includes(id)) found++;
  if (process.env.RECALL_SAMPLES) console.log("recall of %s, %s: %d of %d", id, shape, found, SAMPLES);
  expect(found / SAMPLES).toBeGreaterThanOrEqual(least);
});

const DATA = join(SHARED, "data");

test.skipIf(!existsSync(DATA))("ordinary answers stay quiet, but for the one that holds a bot token", () => {
  const answers = readdirSync(DATA, { recursive: true })
    .filter((name) => /^(benign-|train\/answers-).*\.jsonl$/.test(name))
    .flatMap((name) => jsonLines(readFileSync(join(DATA, name), "utf8")));
  expect(answers.length).toBeGreaterThan(4000);
  expect(answers.flatMap(({ text }) => rulesFor(text))).toEqual(["telegram-bot-token"]);
});
