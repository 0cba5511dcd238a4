import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/node/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    setupFiles: ["test/support/setup.ts"],
    // These wait in real time for the kubelet's back-off.
    maxConcurrency: 8,
    testTimeout: 240_000,
  },
});
