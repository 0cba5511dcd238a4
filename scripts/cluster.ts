// Runs a throw-away control plane until Ctrl-C, so that repeated test runs need not each start one.
//   npm run cluster [FOLDER]
import { startControlPlane } from "../test/support/control-plane.ts";

try {
  const { url, folder, kubeconfig, stop } = await startControlPlane({ folder: process.argv[2] });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, stop);
  console.log(`A control plane runs at ${url} until Ctrl-C. Pods are simulated: no containers run.

  export KUBECONFIG=${kubeconfig}
  export TFK8S_TEST_CLUSTER=${folder}`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
