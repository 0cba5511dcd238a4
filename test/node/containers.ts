// Pod options for the builders of support/manifests.ts that run a shell script on the real node.
import type { Json } from "../support/api.ts";
import type { PodOptions } from "../support/manifests.ts";

/** The one image that the node has. */
export const image = "localhost/busybox:1";

/** A container that runs `script`. It has no readiness probe unless `container` gives it one. */
export const running = (script: string, container: Json = {}): PodOptions => ({
  image,
  container: { command: ["sh", "-c", script], readinessProbe: undefined, ...container },
});

/** Runs until it is told to stop. A shell that is process 1 would otherwise ignore SIGTERM. */
export const STAY = 'trap "exit 1" TERM; sleep inf & wait';
export const SERVE = `httpd -p 8080; ${STAY}`;
export const onPort = { tcpSocket: { port: 8080 }, periodSeconds: 1 };

export const withPodSpec = (spec: Json): Json => ({ spec: { template: { spec } } });
