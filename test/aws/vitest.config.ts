// For npm run test:aws, which provides the network namespace.
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/aws/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    setupFiles: ["test/support/setup.ts"],
    // Each aws provider takes some 700 MB.
    maxWorkers: 1,
    // Each step builds on the one before.
    bail: 1,
    testTimeout: 900_000,
    hookTimeout: 300_000,
  },
});
