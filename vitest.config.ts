import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    // Most tests wait on a server, so every core can take a file.
    maxWorkers: "100%",
    projects: [
      { test: { name: "local", exclude: ["node_modules", "dist", ".cache", "test/real"], testTimeout: 60_000 } },
      // The first run builds a Collector.
      { test: { name: "real", include: ["test/real/*.test.ts"], testTimeout: 120_000, hookTimeout: 1_200_000 } },
    ],
  },
});
