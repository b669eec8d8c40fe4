export type { Config } from "./config/load.ts";
export type { ConfigSources } from "./config/sources.ts";
export { UserError } from "./core/base/errors.ts";
export { recordOf, type Result, type Status } from "./core/finding/result.ts";
export type { Service } from "./service/service.ts";
export { init } from "./tasks/init.ts";
export { replay, type Replayed } from "./tasks/replay.ts";
export { readConfig, start, validate } from "./tasks/run.ts";
export { scan, type ScanEvent } from "./tasks/scan/scan.ts";
