import { type FileHandle, mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join, parse } from "node:path";
import { MIB } from "../../core/base/limits.ts";

export interface Rotation {
  max_megabytes: number;
  max_backups: number;
  max_days: number;
}

const NEWLINE = 0x0a;
const OWN_LINE_START = '{"resource';
const SEARCH_BYTES = 64 * 1024;
const BACKUP_TIME = /^-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{3}$/;
const DAY_MS = 86_400_000;

/** A file of whole lines. It is opened for each line, so that an outside tool may rotate it. */
export class LineFile {
  readonly #path: string;
  readonly #rotation: Rotation | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(path: string, rotation: Rotation | undefined) {
    this.#path = path;
    this.#rotation = rotation;
  }

  /** Resolves when the line is on disk. */
  append(line: string): Promise<void> {
    const written = this.#last.then(() => this.#write(Buffer.from(`${line}\n`)));
    this.#last = written.catch(() => {});
    return written;
  }

  async #write(line: Buffer): Promise<void> {
    await mkdir(dirname(this.#path), { recursive: true });
    const handle = await open(this.#path, "a+", 0o640);
    try {
      const stats = await handle.stat();
      if (stats.size > 0) await endLastLine(handle, stats.size);
      await handle.appendFile(line);
      if (!stats.isFile()) return;
      await handle.datasync();
      if (stats.size === 0) await syncDirectory(dirname(this.#path));
      if (this.#rotation && stats.size + line.length >= this.#rotation.max_megabytes * MIB)
        await this.#rotate(this.#rotation);
    } finally {
      await handle.close();
    }
  }

  async #rotate({ max_backups, max_days }: Rotation): Promise<void> {
    const { dir, name, ext } = parse(this.#path);
    const time = new Date().toISOString().slice(0, -1).replaceAll(":", "-");
    await rename(this.#path, join(dir, `${name}-${time}${ext}`));
    const backups = (await readdir(dir)).filter(
      (entry) =>
        entry.startsWith(name) &&
        entry.endsWith(ext) &&
        BACKUP_TIME.test(entry.slice(name.length, entry.length - ext.length)),
    );
    for (const [newer, entry] of backups.sort().reverse().entries()) {
      const backup = join(dir, entry);
      const isTooOld = max_days > 0 && Date.now() - (await stat(backup)).mtimeMs > max_days * DAY_MS;
      if (isTooOld || (max_backups > 0 && newer >= max_backups)) await rm(backup);
    }
  }
}

/** A crash or a full disk can leave half a line. Its batch is still queued, so the half is cut off. */
async function endLastLine(handle: FileHandle, size: number): Promise<void> {
  const read = async (start: number, length: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, start);
    return buffer.subarray(0, bytesRead);
  };
  if ((await read(size - 1, 1))[0] === NEWLINE) return;
  let lineStart = 0;
  for (let end = size; end > 0 && lineStart === 0; end -= SEARCH_BYTES) {
    const start = Math.max(0, end - SEARCH_BYTES);
    const newline = (await read(start, end - start)).lastIndexOf(NEWLINE);
    if (newline !== -1) lineStart = start + newline + 1;
  }
  const isOurs = OWN_LINE_START.startsWith((await read(lineStart, OWN_LINE_START.length)).toString());
  await (isOurs ? handle.truncate(lineStart) : handle.appendFile("\n"));
}

async function syncDirectory(path: string): Promise<void> {
  // Windows cannot open a folder, and does not need to.
  if (process.platform === "win32") return;
  const directory = await open(path, "r");
  await directory.sync().finally(() => directory.close());
}
