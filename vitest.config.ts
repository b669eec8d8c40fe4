import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: [
      { extends: true, test: { name: "local", exclude: ["node_modules", "dist", ".cache", "test/real"] } },
      { extends: true, test: { name: "real", include: ["test/real/*.test.ts"], hookTimeout: 1_200_000 } },
    ],
  },
});
