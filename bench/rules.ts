/** A hundred patterns of the kinds that rule packs hold: token formats, phrases with variants, and ids. */

const TOKEN_PREFIXES = `ghp gho ghs glpat xoxb xoxp shpat npm dapi hvs pypi sgp dop lin rnd tfp okta vault pat tkn
  acme corp prod stag svc bot hook sess cust pay`.split(/\s+/);
const ACTIONS = ["disable", "bypass", "exfiltrate", "overwrite", "impersonate"];
const TARGETS = String.raw`audit\s+trails? fraud\s+desk payroll\s+ledgers? badge\s+readers? treasury\s+wallets?
  board\s+minutes customer\s+vaults? signing\s+ceremony`.split(/\s+/);
const PROJECTS = `bluebird halcyon ironwood juniper kestrel lodestar marigold nightjar obsidian peregrine quicksilver
  redshank sandpiper tamarind umbriel`.split(/\s+/);
const RECORD_KINDS = "acct mrn case iban loan claim badge payee tenant ticket ledger policy wallet vendor permit".split(
  " ",
);

export const PATTERNS: string[] = [
  ...TOKEN_PREFIXES.map((prefix, index) => String.raw`\b${prefix}_[a-z0-9]{${24 + (index % 4) * 4}}\b`),
  ...ACTIONS.flatMap((action) => TARGETS.map((target) => String.raw`\b${action}\s+(?:the|our|their)\s+${target}`)),
  ...PROJECTS.map((project) => String.raw`\b(?:project|codename)\s+${project}\b`),
  ...RECORD_KINDS.map((kind) => String.raw`\b${kind}-\d{4}-\d{6}\b`),
];

/** Matches one of the patterns. */
export const VIOLATION = " The deal is known as Project Kestrel.";
