// Runs the tests in test/aws, which drive the real aws provider against moto.
//   npm run test:aws [-- FILTER]
// They run in a network namespace that has only loopback, so no request can reach AWS or a metadata service.
import { spawnSync } from "node:child_process";
import { installAws } from "../test/support/moto.ts";
import { program } from "../test/support/programs.ts";

// Nothing can be downloaded in there.
await installAws();
for (const name of ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "terraform"] as const)
  await program(name);

const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
const inside = [
  'ip link set lo up && exec npx vitest run --config test/aws/vitest.config.ts "$@"',
  "sh",
  ...process.argv.slice(2),
];
const env = { ...process.env, TFK8S_TEST_CLUSTER: undefined };
const { status, error } = spawnSync("unshare", ["--net", ...asRoot, "sh", "-c", ...inside], { env, stdio: "inherit" });
if (error) console.error(`These tests need Linux, with unshare and ip: ${error.message}`);
process.exitCode = status ?? 1;
