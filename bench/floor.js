// The least that any Node program must do: parse, list each kind once, and create what is missing, 32 at a time.
//   node floor.js KUBECONFIG FILE
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";
import yaml from "js-yaml";

const { clusters, users, contexts } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { server, "certificate-authority-data": ca } = clusters[0].cluster;
const agent = new Agent({ keepAlive: true, ca: Buffer.from(ca, "base64") });
const headers = { authorization: `Bearer ${users[0].user.token}`, "content-type": "application/json" };

function send(method, path, body) {
  return new Promise((resolve, reject) => {
    const sent = request(server + path, { method, agent, headers }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () =>
        response.statusCode < 300
          ? resolve(Buffer.concat(chunks))
          : reject(new Error(`${path}: ${response.statusCode}`)),
      );
    });
    sent.on("error", reject).end(body && JSON.stringify(body));
  });
}

const pathOf = ({ apiVersion, kind }) =>
  `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${contexts[0].context.namespace}/${kind.toLowerCase()}s`;

const objects = yaml.loadAll(readFileSync(process.argv[3], "utf8"));
const present = new Set();
await Promise.all(
  [...new Set(objects.map(pathOf))].map(async (path) => {
    for (const { metadata } of JSON.parse(await send("GET", path)).items) present.add(`${path}/${metadata.name}`);
  }),
);
const missing = objects.filter((object) => !present.has(`${pathOf(object)}/${object.metadata.name}`)).values();
await Promise.all(
  Array.from({ length: 32 }, async () => {
    for (const object of missing) await send("POST", pathOf(object), object);
  }),
);
