import { type Level, type Logger, pino } from "pino";
import { printable } from "./printable.ts";

export type { Logger };

export interface LogSettings {
  level: Level;
  encoding: "console" | "json";
}

/** The service's own log, on standard error. It never holds text of a conversation or a backend's reply. */
export function createLogger({ level, encoding }: LogSettings): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    { write: (line) => process.stderr.write(encoding === "json" ? line : forConsole(line)) },
  );
}

function forConsole(line: string): string {
  const { time, level, component, msg } = JSON.parse(line) as Record<string, string | undefined>;
  const text = `${component ? `${component}: ` : ""}${msg}`.split("\n").map(printable).join("\n    ");
  return `${time} ${level?.padEnd(5)} ${text}\n`;
}

/** Lets a message through at most once in each interval, so that a lasting fault does not flood the log. */
export function throttled(write: (message: string) => void, intervalMs = 30_000): (message: string) => void {
  let quietUntil = 0;
  return (message) => {
    if (performance.now() < quietUntil) return;
    quietUntil = performance.now() + intervalMs;
    write(message);
  };
}
