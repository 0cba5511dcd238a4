// Most looks at an object find nothing to do. Those need two calls to the provider, and no request to the cluster.
import { createRedactor } from "../../redact/redactor.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import type { Kind } from "../../operator/names.ts";
import { plan, read, toStored, type Instance } from "../plugin/resource.ts";
import type { Supervisor } from "../plugin/supervisor.ts";

/** What a reconcile that changed nothing worked with. It holds until the object or one of its Secrets changes. */
export interface Steady {
  config: TfObject;
  instance: Instance;
}

/** It writes nothing. Anything but a plain yes is left to a whole reconcile, errors included. */
export function isStillSteady(
  supervisor: Supervisor,
  { typeName }: Kind,
  { config, instance }: Steady,
): Promise<boolean> {
  return supervisor
    .use(async (provider) => {
      const caller = { provider, resource: provider.resourceType(typeName), redactor: createRedactor() };
      const found = await read(caller, instance);
      const [before, after] = [instance, found].map((one) => one && JSON.stringify(toStored(caller, one)));
      return before === after && (await plan(caller, found, config)).action === "none";
    })
    .catch(() => false);
}
