// Most looks at an object find nothing to do. Those need two calls to the provider, and no request to the cluster.
import type { BridgedKind } from "../../operator/names.ts";
import { createRedactor } from "../../redact/redactor.ts";
import { plan, read, toStored, type Instance } from "../plugin/resource.ts";
import type { Supervisor } from "../plugin/supervisor.ts";
import type { Arguments } from "../spec.ts";

/** What a reconcile worked with that changed nothing. It is valid until the object, a Secret or a reference changes. */
export interface Steady {
  args: Arguments;
  instance: Instance;
}

/** True if the real resource is as it was and needs no change. Anything else, errors included, needs a whole reconcile. */
export function isStillSteady(
  supervisor: Supervisor,
  { typeName }: BridgedKind,
  { args, instance }: Steady,
): Promise<boolean> {
  return supervisor
    .use(async (provider) => {
      const caller = { provider, resource: provider.resourceType(typeName), redactor: createRedactor() };
      const found = await read(caller, instance);
      const [before, after] = [instance, found].map((one) => one && JSON.stringify(toStored(caller, one)));
      return before === after && (await plan(caller, found, args.config, args.ignored)).action === "none";
    })
    .catch(() => false);
}
