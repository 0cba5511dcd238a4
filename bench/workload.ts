import { dump } from "js-yaml";
import { configMap, deployment, merged, secret, service } from "../test/support/manifests.ts";

/** As many ConfigMaps, Secrets, Services and Deployments each. The first `changed` objects differ with `revision`. */
export function workload(count: number, changed = 0, revision = 1): string {
  const objects = Array.from({ length: count }, (_, i) => {
    const name = `app-${Math.floor(i / 4)}`;
    const version = String(i < changed ? revision : 0);
    const container = { ports: [{ containerPort: 8080 }], resources: { requests: { cpu: "100m", memory: "64Mi" } } };
    const kinds = [
      () => configMap(name, { LOG_LEVEL: "info", FEATURES: "search,export", VERSION: version }),
      () => secret(name, { password: `password-${i}-${version}` }),
      () => service(name, { spec: { ports: [{ name: "http", port: 80, targetPort: 8080 + Number(version) }] } }),
      () =>
        deployment(
          name,
          { image: `app:1.${version}`, env: { NAME: name, PORT: "8080" }, container },
          { spec: { replicas: 1 } },
        ),
    ];
    return merged(kinds[i % 4]!(), { metadata: { labels: { app: name } } });
  });
  return objects.map((object) => dump(object, { skipInvalid: true })).join("---\n");
}
