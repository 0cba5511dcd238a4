import { connectFor, operationOf } from "../../command/options.ts";
import type { Lifetime } from "../../command/lifetime.ts";
import type { StackClient } from "../../engine/cluster.ts";
import type { Operation } from "../../engine/operation.ts";
import type { Access } from "../../model/access.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { Failure } from "../../model/errors.ts";
import { type Manifest } from "../../model/manifest.ts";
import type { Report } from "../../model/result.ts";
import type { Value } from "../../model/values.ts";
import { loadManifests } from "../../sources/manifests/load.ts";
import type { Sources } from "../../sources/manifests/sources.ts";
import { defaultStackName } from "../../sources/manifests/stack-name.ts";
import type { TerraformData } from "../../sources/tfstate/read.ts";
import { scopeOf } from "../inputs.ts";
import { NO_MANIFESTS, type Request } from "../request.ts";

/** One query at work. */
export interface Session extends Lifetime {
  request: Request;
  vars: Map<string, Value>;
  terraform?: TerraformData;
}

/** Runners keep no files, so the inventory is in the cluster alone. */
export async function openStack(
  session: Session,
  access: Access,
): Promise<{ stack: StackClient; operation: Operation }> {
  const { request, terraform } = session;
  const name =
    request.name ?? (await defaultStackName(requiredSources(request), terraform?.workspace ?? "default", session.cwd));
  const stack = connectFor(session, access, { mayBeNew: true }).stack({
    name,
    derivation: request.name === undefined ? terraform?.derivation : undefined,
    namespace: request.namespace ?? access.namespace ?? "default",
  });
  return { stack, operation: operationOf(session, request, () => undefined) };
}

/** Throws the problems of a report that has any. */
export async function succeeded<T extends Report>(reporting: Promise<T>): Promise<T> {
  const report = await reporting;
  if (report.problems.length > 0) throw new Failure(report.problems);
  return report;
}

function requiredSources({ sources }: Request): Sources {
  if (sources) return sources;
  throw new Failure(NO_MANIFESTS);
}

export async function manifestsOf(session: Session, cluster: ClusterView): Promise<Manifest[]> {
  const { request, terraform } = session;
  const scope = await scopeOf(session.vars, session, terraform?.outputs);
  return loadManifests(requiredSources(request), scope, session, cluster);
}
