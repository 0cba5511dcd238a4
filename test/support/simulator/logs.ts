// The kubelet endpoint to which the API server passes `pods/log` requests.
import { createServer } from "node:https";
import type { Api, Json } from "../api.ts";
import type { Cluster } from "../cluster.ts";
import { listen, type Listening } from "../loopback.ts";

/** A container's log is its literal environment as NAME=value lines, then the text of this Pod annotation. */
export const logAnnotation = "simulator.test/log";

export function serveLogs({ api, serverCert: cert, serverKey: key }: Cluster): Promise<Listening> {
  const server = createServer({ cert, key }, (request, response) => {
    response.setHeader("content-type", "text/plain");
    logOf(api, new URL(request.url ?? "", "https://127.0.0.1")).then(
      (log) => response.end(log),
      (error) => response.writeHead(error.status ?? 400).end(error.message),
    );
  });
  return listen(server);
}

async function logOf(api: Api, { pathname, searchParams }: URL): Promise<Buffer> {
  const [, , namespace, podName, name] = pathname.split("/");
  const { metadata, spec, status } = await api.get(`pod/${namespace}/${podName}`);
  const named = (...lists: Json[]): Json => lists.flat().find((item) => item?.name === name);
  const { state, lastState } = named(status.containerStatuses, status.initContainerStatuses) ?? {};

  if (!lastState?.terminated) {
    const subject = `container "${name}" in pod "${podName}"`;
    if (searchParams.get("previous") === "true") throw new Error(`previous terminated ${subject} not found`);
    if (!state || state.waiting) throw new Error(`${subject} is waiting to start: ${state?.waiting.reason}`);
  }

  const { env = [] } = named(spec.containers, spec.initContainers);
  const lines: string[] = [
    ...env.filter((entry: Json) => entry.value).map((entry: Json) => `${entry.name}=${entry.value}`),
    ...(metadata.annotations?.[logAnnotation]?.trimEnd().split("\n") ?? []),
  ];
  const tail = lines.slice(Math.max(0, lines.length - Number(searchParams.get("tailLines") ?? Infinity)));
  const log = Buffer.from(tail.map((line) => `${line}\n`).join(""));
  return log.subarray(0, Number(searchParams.get("limitBytes") ?? Infinity));
}
