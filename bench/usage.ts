/** What a process and all its descendants use, from Linux's /proc. */
import { readdirSync, readFileSync } from "node:fs";

/** Linux reports CPU time in hundredths of a second on every architecture that Node runs on. */
const TICKS_A_SECOND = 100;

function treeOf(pid: number): number[] {
  const children = readdirSync("/proc").filter((entry) => /^\d+$/.test(entry) && statOf(Number(entry))[1] === pid);
  return [pid, ...children.flatMap((child) => treeOf(Number(child)))];
}

/** The fields after the command's name. */
function statOf(pid: number): number[] {
  return read(`/proc/${pid}/stat`)
    .replace(/^.*\) /s, "")
    .split(" ")
    .map(Number);
}

function read(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    // The process has just ended.
    return "";
  }
}

/** User and system time, of children that have ended too. */
export function cpuSeconds(pid: number): number {
  return sum(treeOf(pid).flatMap((member) => statOf(member).slice(11, 15))) / TICKS_A_SECOND;
}

/** Resident bytes, less the files mapped from `storeDirectory`: those are page cache, which the system can take back. */
export function residentBytes(pid: number, storeDirectory: string): number {
  const mappings = treeOf(pid).flatMap(mappingsOf);
  const outside = mappings.filter((mapping) => !mapping.includes(storeDirectory));
  return 1024 * sum(outside.map((mapping) => Number(/^Rss:\s+(\d+)/m.exec(mapping)?.[1] ?? 0)));
}

/** A mapping that grows while the list is read is listed again, so each start address counts once. */
function mappingsOf(pid: number): string[] {
  const listed = read(`/proc/${pid}/smaps`).split(/^(?=[\da-f]+-)/m);
  return [...new Map(listed.map((mapping) => [mapping.split("-", 1)[0], mapping])).values()];
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
