// A running provider: its schemas, its configuration, and what it says when a call fails.
import { memoized } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { nearest } from "../../model/suggest.ts";
import type { Redactor } from "../../redact/redactor.ts";
import type { Host } from "../../system/host.ts";
import { startPlugin, type PluginClient } from "../../tfplugin/client.ts";
import { CallError, STATUS } from "../../tfplugin/grpc.ts";
import { SEVERITY, type CallName, type Message, type RequestOf, type ResponseOf } from "../../tfplugin/messages.ts";
import { encodeValue, type TfType } from "../../tfplugin/values.ts";
import { NotReady } from "../../operator/errors.ts";
import { overlap, pathText, type ValuePath } from "../../operator/references.ts";
import { argumentsFrom, type ArgumentValue } from "./arguments.ts";
import { fieldsFrom, schemaFrom, typeOfFields, type BlockSchema } from "./schema.ts";
import { pathFrom, SECRET_NAME, secretsIn } from "./values.ts";

// Providers gate features on it. This is the first release with both write-only arguments and identities.
const TERRAFORM_VERSION = "1.12.0";
const LONGEST_CALL = 10 * 60_000;

export interface ResourceType extends BlockSchema {
  typeName: string;
  identity?: { version: number; type: TfType };
}

export interface Provider {
  plugin: PluginClient;
  schema: BlockSchema;
  typeNames: string[];
  /** Throws for a type that the provider does not have. */
  resourceType: (typeName: string) => ResourceType;
  /** The provider wants to be asked for a plan before it deletes. */
  plansDestroy: boolean;
}

/** What a call needs: the provider, and the secrets to hide in its diagnostics. */
export interface Caller {
  provider: Pick<Provider, "plugin">;
  redactor: Redactor;
  /** The arguments that come from Secrets or from sensitive references. */
  secretPaths?: ValuePath[];
  /** Collects the provider's warnings, fit to print. */
  warnings?: Set<string>;
}

/** The provider has answered a call with an error, or has not answered it. */
export class ProviderError extends NotReady {}

/** Starts the provider and reads its schemas. It does not configure the provider. */
export async function startProvider(
  file: string,
  host: Host & { redactor: Redactor; signal?: AbortSignal },
): Promise<Provider> {
  const plugin = await startPlugin(file, host);
  const { redactor } = host;
  for (const [name, value] of Object.entries(host.env)) if (SECRET_NAME.test(name)) redactor.add(value);
  try {
    const {
      provider,
      resources = {},
      capabilities,
    } = await ask({ provider: { plugin }, redactor }, "GetProviderSchema", {}, "give its schema");
    const identities = await identitiesOf(plugin);
    const typeNames = Object.keys(resources);
    const resourceType = memoized((typeName: string): ResourceType => {
      if (!typeNames.includes(typeName)) throw noSuchType(typeName, typeNames);
      const found = identities[typeName];
      const identity = found && { version: found.version ?? 0, type: typeOfFields(fieldsFrom(found)) };
      return { ...schemaFrom(resources[typeName]), typeName, identity };
    });
    return {
      plugin,
      schema: schemaFrom(provider),
      typeNames,
      resourceType,
      plansDestroy: capabilities?.planDestroy === true,
    };
  } catch (error) {
    plugin.stop();
    throw error;
  }
}

async function identitiesOf(plugin: PluginClient): Promise<Record<string, Message<"IdentitySchema">>> {
  try {
    return (await plugin.call("GetResourceIdentitySchemas", {}, LONGEST_CALL)).schemas ?? {};
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    if (error.status === STATUS.unimplemented) return {};
    throw new Failure({
      message: "The provider did not give its identity schemas.",
      next: "Try another release of it.",
    });
  }
}

function noSuchType(typeName: string, known: string[]): Failure {
  const meant = nearest(typeName, known);
  return new Failure({
    message: `The provider has no resource type ${typeName}.`,
    next: meant ? `Did you mean ${meant}?` : "List the types with tfk8s bridge types. Data sources cannot be bridged.",
  });
}

/** What `--config` holds. The provider reads its own variables for the rest. */
export interface ProviderConfig {
  input: ArgumentValue;
  file?: string;
}

/** Returns the provider's warnings about its configuration. */
export async function configure(
  provider: Provider,
  { input, file }: ProviderConfig,
  redactor: Redactor,
): Promise<string[]> {
  const warnings = new Set<string>();
  const { fields, type } = provider.schema;
  const next = "Correct the provider's configuration, in --config or in its environment variables.";
  const refuse = (problems: Problem[]): Failure =>
    new Failure(problems.map((one) => ({ ...one, next, ...(file && { source: { file } }) })));
  const { config, problems } = argumentsFrom(input, fields, true);
  redactor.add(secretsIn(config, fields));
  if (problems.length > 0) throw refuse(problems);
  const request = { config: { msgpack: encodeValue(config, type) }, terraformVersion: TERRAFORM_VERSION };
  for (const name of ["ValidateProviderConfig", "ConfigureProvider"] as const)
    await ask({ provider, redactor, warnings }, name, request, "be configured").catch((error: unknown) => {
      throw error instanceof Failure ? refuse(error.problems) : error;
    });
  return [...warnings];
}

/** Gives the response, whatever its diagnostics say. A change may take as long as the provider's own timeouts allow. */
export async function call<Call extends CallName>(
  { provider, redactor }: Caller,
  name: Call,
  request: RequestOf<Call>,
  task: string,
  signal?: AbortSignal,
): Promise<ResponseOf<Call>> {
  try {
    return await provider.plugin.call(name, request, name === "ApplyResourceChange" ? undefined : LONGEST_CALL, signal);
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    throw new ProviderError("ProviderFailed", {
      message: `The provider could not ${task}: ${redactor.redact(error.message)}.`,
    });
  }
}

/** Like `call`, but an error among the diagnostics is thrown. */
export async function ask<Call extends CallName>(
  caller: Caller,
  name: Call,
  request: RequestOf<Call>,
  task: string,
): Promise<ResponseOf<Call>> {
  const response = await call(caller, name, request, task);
  const problems = errorsIn(response, caller, `The provider could not ${task}`);
  if (problems.length > 0) throw new ProviderError("ProviderError", problems);
  return response;
}

/** The errors among a response's diagnostics, each after `lead`. Its warnings are added to those of the caller. */
export function errorsIn({ diagnostics = [] }: Message<"Diagnostics">, caller: Caller, lead: string): Problem[] {
  const errors: Problem[] = [];
  for (const diagnostic of diagnostics) {
    const text = diagnosticText(diagnostic, caller);
    if (diagnostic.severity === SEVERITY.warning) caller.warnings?.add(`The provider warns: ${text}`);
    else errors.push({ message: `${lead}: ${text}` });
  }
  return errors;
}

function diagnosticText({ summary, detail, path: steps }: Message<"Diagnostic">, caller: Caller): string {
  const path = pathFrom(steps);
  // A diagnostic may quote a part of the value, or a changed form of it, which the redactor would not find.
  const isSecret = path.length > 0 && caller.secretPaths?.some((secret) => overlap(secret, path));
  const said = isSecret
    ? "its reason is not shown, since the value is sensitive"
    : [summary, detail].filter(Boolean).join(": ");
  const text = caller.redactor.redact(`${path.length > 0 ? `${pathText(path)}: ` : ""}${said}`);
  return text.replace(/\s+/g, " ").replace(/[. ]*$/, ".");
}
