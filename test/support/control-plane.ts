// A throw-away real Kubernetes control plane on loopback: etcd, kube-apiserver and kube-controller-manager.
import { fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { writeCertificates } from "./certificates.ts";
import { onCleanup } from "./cleanup.ts";
import { connect, factsFile, kubeconfigText, type Cluster, type ClusterFacts } from "./cluster.ts";
import { eventually } from "./eventually.ts";
import { freePorts } from "./loopback.ts";
import { program, type ProgramName } from "./programs.ts";
import { startSimulator } from "./simulator/kubelet.ts";

/** Enough for deletion to finish and for the built-in roles to have their rules. */
export const fewControllers = ["namespace", "garbagecollector", "clusterrole-aggregation"];

/** None of these makes endpoints, so the API server has no address to dial for a webhook's or an API's Service. */
export const allControllers = [
  ...fewControllers,
  ...["deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "ttl-after-finished"],
  ...["serviceaccount", "root-ca-cert-publisher", "resourcequota"],
  ...["pvc-protection", "pv-protection", "persistentvolume-binder"],
];

export interface ControlPlaneOptions {
  /** A folder that does not exist yet. It is removed when the control plane stops. By default, a temporary one. */
  folder?: string;
  controllers?: string[];
  /** Whether Pods appear to run. They do by default. */
  simulator?: boolean;
  /** Further flags, as `--name=value`. */
  apiServerFlags?: string[];
}

export interface ControlPlane extends Cluster {
  stop(): Promise<void>;
}

export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { controllers = allControllers, simulator = true, apiServerFlags = [] } = options;
  // Any download comes first, so that the ports are not left free for others to take meanwhile.
  for (const name of ["etcd", "kube-apiserver", "kube-controller-manager"] as const) await program(name);

  const folder = newFolder(options.folder);
  const supervisor = supervise(folder);
  let stopSimulator: (() => Promise<void>) | undefined;
  const stop = async (): Promise<void> => {
    await stopSimulator?.();
    await supervisor.stop();
  };
  onCleanup(stop);

  try {
    const certificates = await writeCertificates(folder);
    const [port, etcdPort, peerPort] = (await freePorts(3)) as [number, number, number];
    const [url, token] = [`https://127.0.0.1:${port}`, randomBytes(16).toString("hex")];
    const facts: ClusterFacts = { ...certificates, url, port, token, folder, kubeconfig: join(folder, "kubeconfig") };
    writeFileSync(join(folder, "tokens.csv"), `${token},admin,1,system:masters\n`);
    writeFileSync(facts.kubeconfig, kubeconfigText(facts));
    writeFileSync(join(folder, factsFile), JSON.stringify(facts));
    const cluster = connect(folder);

    await supervisor.start("etcd", etcdArgs(etcdPort, peerPort), etcdSettings);
    await supervisor.start("kube-apiserver", [...apiServerArgs(port, etcdPort), ...apiServerFlags]);
    await supervisor.until(() => cluster.api.send("GET", "/readyz"));
    await supervisor.until(() => Promise.all(["ns/default", "ns/kube-public"].map(cluster.api.get)));

    if (controllers.length > 0) await supervisor.start("kube-controller-manager", controllerArgs(controllers));
    if (simulator) stopSimulator = await startSimulator(cluster);
    if (controllers.includes("clusterrole-aggregation")) {
      // The admin role is built from edit, and edit from view, so reading Pods is the last right to arrive.
      await supervisor.until(async () =>
        JSON.stringify(await cluster.api.get("clusterrole/admin")).includes("pods/log"),
      );
    }
    return { ...cluster, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function newFolder(wanted?: string): string {
  if (!wanted) return mkdtempSync(join(tmpdir(), "tfk8s-cluster-"));
  const folder = resolve(wanted);
  if (existsSync(folder)) throw new Error(`${folder} exists. Name a new folder: it is removed when the cluster stops.`);
  mkdirSync(dirname(folder), { recursive: true });
  mkdirSync(folder, { mode: 0o700 });
  return folder;
}

function supervise(folder: string) {
  // Detached, so that a signal to the owner's whole process group leaves the supervisor to clean up.
  const child = fork(new URL("supervisor.mjs", import.meta.url), [folder], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const exited = once(child, "exit");
  let failure: Error | undefined;
  child.once("message", (name) => {
    const log = join(folder, `${name}.log`);
    failure = new Error(`${name} stopped:\n${existsSync(log) ? readFileSync(log, "utf8").slice(-2000) : ""}`);
  });
  return {
    start: async (name: ProgramName, args: string[], env = {}) =>
      child.send({ name, command: await program(name), args, env }),
    /** Waits for a check to pass, but not once a program has stopped. */
    async until(check: () => Promise<unknown>): Promise<void> {
      await eventually(() => failure ?? check(), { timeout: 180_000 });
      if (failure) throw failure;
    },
    async stop(): Promise<void> {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}

// The API server cannot ask the pinned etcd how far a watch has got. Unless etcd volunteers that, a watch of a quiet
// kind ends in "Too large resource version". It is a variable because a newer etcd would refuse the flag.
const etcdSettings = { ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: "1s" };

function etcdArgs(port: number, peerPort: number): string[] {
  const [client, peer] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${peerPort}`];
  return [
    ...["--data-dir=etcd", "--unsafe-no-fsync"],
    ...[`--listen-client-urls=${client}`, `--advertise-client-urls=${client}`],
    ...[`--listen-peer-urls=${peer}`, `--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`],
  ];
}

function apiServerArgs(port: number, etcdPort: number): string[] {
  return [
    `--etcd-servers=http://127.0.0.1:${etcdPort}`,
    ...["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", `--secure-port=${port}`],
    ...["--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt"],
    ...["--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged"],
    // Services and the one Node have loopback addresses, so the server dials nothing else.
    ...["--service-cluster-ip-range=127.96.0.0/16", "--enable-aggregator-routing", "--endpoint-reconciler-type=none"],
    ...["--kubelet-preferred-address-types=InternalIP", "--kubelet-certificate-authority=ca.crt"],
    "--service-account-issuer=https://kubernetes.default.svc",
    ...["--service-account-key-file=service-accounts.key", "--service-account-signing-key-file=service-accounts.key"],
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    "--delete-collection-workers=8",
  ];
}

function controllerArgs(controllers: string[]): string[] {
  return [
    ...["--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false", "--root-ca-file=ca.crt"],
    ...["--kube-api-qps=500", "--kube-api-burst=1000", "--concurrent-namespace-syncs=20"],
    ...["--pvclaimbinder-sync-period=2s", `--controllers=${controllers.join(",")}`],
  ];
}
