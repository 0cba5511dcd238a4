// A private chart repository and OCI registry on loopback, which serves version 1.0.0 of the chart "shop".
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { writeCertificates } from "../support/certificates.ts";
import { onCleanup } from "../support/cleanup.ts";
import type { Sandbox } from "../support/index.ts";
import { listen } from "../support/loopback.ts";

const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
const part = (type: string, bytes: Buffer) => ({
  mediaType: `application/vnd.cncf.helm.${type}`,
  digest: digestOf(bytes),
  size: bytes.length,
});

/** With `login`, it speaks TLS and wants a `user:password` that matches. */
export async function chartRepository({ home }: Pick<Sandbox, "home">, path: string, login?: RegExp) {
  const [archive, config] = [readFileSync(path), Buffer.from('{"name":"shop","version":"1.0.0"}')];
  const layers = [part("chart.content.v1.tar+gzip", archive)];
  const manifest = Buffer.from(JSON.stringify({ schemaVersion: 2, config: part("config.v1+json", config), layers }));
  const entry = { apiVersion: "v2", name: "shop", version: "1.0.0", urls: ["shop-1.0.0.tgz"] };
  const served: Record<string, Buffer | string> = {
    "index.yaml": JSON.stringify({ apiVersion: "v1", entries: { shop: [entry] } }),
    "shop-1.0.0.tgz": archive,
    "shop-1.0.0.tgz.prov": existsSync(`${path}.prov`) ? readFileSync(`${path}.prov`) : "",
    list: '{"tags":["1.0.0"]}',
    "1.0.0": manifest,
  };
  for (const bytes of [archive, config, manifest]) served[digestOf(bytes)] = bytes;
  const answer: RequestListener = ({ url, headers }, response) => {
    if (login && !login.test(atob(headers.authorization?.slice("Basic ".length) ?? "")))
      return void response.writeHead(401, { "www-authenticate": 'Basic realm="charts"' }).end();
    const body = Buffer.from(served[url!.replace(/.*\//, "")] ?? "");
    const type = "application/vnd.oci.image.manifest.v1+json";
    const described = { "content-type": type, "content-length": body.length, "docker-content-digest": digestOf(body) };
    response.writeHead(body.length > 0 ? 200 : 404, described).end(body);
  };
  const tls = login && (await writeCertificates(home));
  const server = await listen(
    tls ? createTlsServer({ cert: tls.serverCert, key: tls.serverKey }, answer) : createServer(answer),
  );
  onCleanup(server.stop);
  return { host: `127.0.0.1:${server.port}`, caFile: `${home}/ca.crt` };
}
