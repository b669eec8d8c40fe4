import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startBackend } from "../support/backend.ts";
import { deployment, eventually } from "../support/deployment.ts";
import { post, span, traces } from "../support/otlp.ts";

test("on a disk that the queue fills, senders are told to retry, and service resumes by itself", async ({ skip }) => {
  const backend = await startBackend(() => 503);
  const app = deployment({ backend });
  mkdirSync(app.path("data"));
  skip(
    spawnSync("mount", ["-t", "tmpfs", "-o", "size=16m", "tmpfs", app.path("data")]).status !== 0,
    "needs the right to mount a tmpfs",
  );
  onTestFinished(() => void execFileSync("umount", [app.path("data")]));
  const running = await app.spawn();
  const acknowledged: string[] = [];
  const send = async (size: number) => {
    const one = span({ padding: "x".repeat(size) });
    const { status } = await post(running.http, "traces", traces([one]));
    if (status === 200) acknowledged.push(one.spanId);
    return status;
  };
  for (const size of [500_000, 5000]) {
    const statuses = [];
    for (let round = 0; round < 40; round++)
      statuses.push(...(await Promise.all([send(size), send(size), send(size), send(size)])));
    expect(statuses.at(-1)).toBe(503);
  }
  expect(running.stderr).toContain("nearly full");

  backend.behaviour = () => 200;
  for (let round = 0; round < 40; round++) await eventually(async () => expect(await send(500_000)).toBe(200));
  await eventually(() =>
    expect(
      backend
        .spans()
        .map(({ spanId }): string => spanId)
        .sort(),
    ).toEqual(acknowledged.sort()),
  );
});
