import { dirname, resolve } from "node:path";
import { UserError } from "../core/base/errors.ts";
import { readUserText } from "../core/base/files.ts";
import { located, merge, nest, type Node, parseTree } from "./tree.ts";

export interface ConfigSources {
  /** Paths, or `file:`, `env:` and `yaml:` sources. Later ones win. */
  config: readonly string[];
  /** `key=value` settings, applied last. */
  set?: readonly string[];
}

export function readSources({ config, set = [] }: ConfigSources): Node {
  const trees = [...config.map(readSource), ...set.map(readSetting)].filter((tree) => tree.value !== null);
  const notAMap = trees.find((tree) => !(tree.value instanceof Map));
  if (notAMap) throw new UserError(located(notAMap.place, [], "expected a map with receivers, exporters and service"));
  if (trees.length === 0)
    throw new UserError(`${config.join(", ")}: the config is empty; "spanwatch init DIR" writes one`);
  return trees.reduce(merge);
}

function readSource(source: string): Node {
  const [, scheme, rest = source] = /^(file|env|yaml|https?):(.*)$/s.exec(source) ?? [];
  if (scheme === "yaml") return parseTree(rest, "--config yaml", process.cwd());
  if (scheme === "env") {
    const text = process.env[rest];
    if (text === undefined) throw new UserError(`${source}: the variable is not set`);
    return parseTree(text, source, process.cwd());
  }
  if (scheme?.startsWith("http")) throw new UserError("a config is not fetched over HTTP; save it and name the file");
  return parseTree(readUserText(rest), rest, dirname(resolve(rest)));
}

function readSetting(setting: string): Node {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(setting) ?? [];
  if (key === undefined)
    throw new UserError("--set takes key=value, such as --set service.data_dir=/var/lib/spanwatch");
  return nest(key.trim().split(key.includes("::") ? "::" : "."), parseTree(value, `--set ${key}`, process.cwd()));
}
