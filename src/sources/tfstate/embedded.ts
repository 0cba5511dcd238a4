import { accessFromContext } from "../../kube/auth/context.ts";
import { loadKubeconfig, parseKubeconfig, textAt } from "../../kube/auth/kubeconfig.ts";
import type { Access, Plugin } from "../../model/access.ts";
import { Failure } from "../../model/errors.ts";
import { at, isObject, listAt, objectAt, stringsAt, type Json, type JsonObject } from "../../model/json.ts";
import type { HostContext } from "../../system/host.ts";
import { aksPlugin, gkePlugin } from "./clouds.ts";

/** A kubeconfig that Terraform holds. A broken one has the line of its fault in place of a document. */
export interface EmbeddedKubeconfig {
  document?: JsonObject;
  faultyLine?: number;
}

/** Recognises a kubeconfig by its content: YAML or JSON text, the base64 of that, or a decoded object. */
export function kubeconfigIn(value: Json | undefined): EmbeddedKubeconfig | undefined {
  if (isObject(value)) return hasServer(value) ? { document: value } : undefined;
  if (typeof value !== "string") return undefined;
  const text = /^[\w+/=\s]+$/.test(value) ? Buffer.from(value, "base64").toString() : value;
  if (!/(^|[{,]\s*)"?clusters"?:/m.test(text) || !/\bserver"?:/.test(text)) return undefined;
  try {
    const document = parseKubeconfig(text, "");
    return hasServer(document) ? { document } : undefined;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { faultyLine: error.problems[0]?.source?.line };
  }
}

function hasServer(document: JsonObject): boolean {
  return textAt(document, "clusters", 0, "cluster", "server") !== undefined;
}

/** The access for the kubeconfig's current or only context, and that context's name. */
export async function accessFromEmbedded(
  { document, faultyLine }: EmbeddedKubeconfig,
  origin: string,
  host: HostContext,
): Promise<{ access: Access; context: string }> {
  if (!document) {
    throw new Failure({
      message: `The kubeconfig in ${origin} is not valid YAML${faultyLine ? ` at its line ${faultyLine}` : ""}.`,
      next: "Mend it in the Terraform configuration and apply again.",
    });
  }
  const users = listAt(document, "users").map((entry) => ({
    ...objectAt(entry),
    user: nonInteractive(objectAt(entry, "user"), host.env),
  }));
  const config = await loadKubeconfig([{ document: { ...document, users }, file: origin, folder: host.cwd }]);
  const [first, second] = config.contexts;
  const context = config.currentContext || (first && !second ? first.name : "");
  const access = await accessFromContext(config, { context }, {}, host);
  return { access: { ...access, origin }, context };
}

/** Replaces a device-code login, or an auth provider that kubectl has removed, with the cloud's plugin. */
function nonInteractive(user: JsonObject, env: NodeJS.ProcessEnv): JsonObject {
  const withPlugin = ({ command, args, apiVersion, env }: Plugin): JsonObject => ({
    exec: { command, args, apiVersion, env: Object.entries(env).map(([name, value]) => ({ name, value })) },
  });
  const provider = textAt(user, "auth-provider", "name");
  if (provider === "gcp") return withPlugin(gkePlugin(env));
  if (provider === "azure") return withPlugin(aksPlugin(env, textAt(user, "auth-provider", "config", "apiserver-id")));
  if (at(user, "exec", "command") !== "kubelogin") return user;
  const words = stringsAt(user, "exec", "args").flatMap((argument) => argument.split("="));
  const option = (name: string): string | undefined => words.find((_, i) => words[i - 1] === name);
  const login = option("--login") ?? option("-l") ?? "devicecode";
  const configured = listAt(user, "exec", "env").length > 0;
  return login === "devicecode" && option("--server-id") && !configured
    ? withPlugin(aksPlugin(env, option("--server-id")))
    : user;
}
