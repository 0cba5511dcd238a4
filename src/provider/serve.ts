// The provider's process: starts the gRPC server, decodes Terraform's calls and validates configuration. Terraform
// starts the provider several times in a run, often only for the schema or a validation, so the engine is loaded on
// demand.
import { setTimeout } from "node:timers/promises";
import { Failure } from "../model/errors.ts";
import { writeOut } from "../report/streams.ts";
import { GRACE, processHost } from "../system/host.ts";
import type { UnaryHandler } from "../tfplugin/grpc.ts";
import { formatHandshake } from "../tfplugin/handshake.ts";
import {
  CALLS,
  decodeMessage,
  encodeMessage,
  pathOf,
  SEVERITY,
  type CallName,
  type Message,
  type RequestOf,
  type ResponseOf,
} from "../tfplugin/messages.ts";
import { objectType, schemaMessage, type Schema } from "../tfplugin/schema.ts";
import { startServer } from "../tfplugin/server.ts";
import {
  decodeValue,
  Dynamic,
  encodeValue,
  isTfObject,
  isUnknown,
  type TfObject,
  type TfValue,
} from "../tfplugin/values.ts";
import { chartArgument, clusterArgument, providerConnection } from "./arguments.ts";
import { createProvider, type ProviderProcess } from "./provider.ts";
import { FILES_DIGEST, PROVIDER, STACK, VALUES } from "./schema.ts";
import { decodePrivateData, encodePrivateData, upgradeState, type CallResponse } from "./state.ts";

/** Serves the Terraform process that started this one, until it shuts the provider down or exits. */
export async function serve(): Promise<never> {
  const stopping = new AbortController();
  const stop = (): void =>
    stopping.abort(new Failure({ message: "Interrupted.", next: "Nothing is lost. Run again to finish." }));
  // Ctrl-C reaches the provider too. The provider must survive it, or Terraform would get no state to save.
  process.on("SIGINT", () => undefined);
  for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, stop);

  const provider = createProvider({ ...processHost(), stdin: undefined }, stopping.signal);
  const { endpoint, ended } = await startServer(handlersOf(provider, stop), process.env.PLUGIN_CLIENT_CERT);
  writeOut(formatHandshake({ protocol: 6, ...endpoint }));
  await ended;
  stop();
  await Promise.race([Promise.allSettled(provider.calls), setTimeout(GRACE)]);
  process.exit(0);
}

type ServedCall = Exclude<CallName, `${string}Identity${string}`>;
type CallHandlers = {
  [Call in ServedCall]: (request: RequestOf<Call>) => ResponseOf<Call> | Promise<ResponseOf<Call>>;
};

const work = (): Promise<typeof import("./work.ts")> => import("./work.ts");

export function handlersOf(provider: ProviderProcess, stop: () => void): Map<string, UnaryHandler> {
  const handlers = typedHandlers(provider, stop);
  const handlerOf = <Call extends ServedCall>(call: Call): UnaryHandler => {
    const [request, response] = CALLS[call];
    return async (bytes) => {
      const answering = Promise.resolve(handlers[call](decodeMessage(request, bytes)));
      provider.calls.add(answering);
      return encodeMessage(response, await answering.finally(() => provider.calls.delete(answering)));
    };
  };
  return new Map((Object.keys(handlers) as ServedCall[]).map((call) => [pathOf(call), handlerOf(call)]));
}

function typedHandlers(provider: ProviderProcess, stop: () => void): CallHandlers {
  const decodeStack = (value: Message<"DynamicValue"> | undefined): TfObject | null => objectIn(value, STACK);
  const stackResponse = (answer: CallResponse): Message<"ReadResponse"> => responseOf(answer, STACK);
  return {
    GetProviderSchema: () => ({
      provider: schemaMessage(PROVIDER),
      resources: { tfk8s_stack: schemaMessage(STACK) },
      dataSources: { tfk8s_values: schemaMessage(VALUES), tfk8s_files: schemaMessage(FILES_DIGEST) },
      capabilities: { planDestroy: true, schemaOptional: true, moveResourceState: true },
    }),
    ValidateProviderConfig: ({ config }) => ({
      diagnostics: errorsOf(mistakesIn(providerConnection, objectIn(config, PROVIDER) ?? {})),
    }),
    ValidateDataResourceConfig: ({ typeName, config }) => ({
      diagnostics:
        typeName === "tfk8s_values" ? errorsOf(mistakesIn(clusterArgument, objectIn(config, VALUES) ?? {})) : [],
    }),
    ValidateResourceConfig: ({ config, capabilities }) => ({
      diagnostics: validateStack(decodeStack(config) ?? {}, capabilities?.writeOnlyAllowed === true),
    }),
    ConfigureProvider({ config }) {
      provider.config = objectIn(config, PROVIDER) ?? {};
      return {};
    },
    StopProvider() {
      stop();
      return {};
    },

    UpgradeResourceState({ version = 0, rawState }) {
      // A read, plan or apply follows. Its code is loaded once this answer has left, while Terraform decodes the state.
      void setTimeout(5).then(work);
      return upgradeState(version, rawState?.json);
    },
    async ReadResource({ state, private: privateData }) {
      return stackResponse(
        await (await work()).readStack(provider, decodeStack(state) ?? {}, decodePrivateData(privateData)),
      );
    },
    async PlanResourceChange(request) {
      const { planStack, planDestroy } = await work();
      const [prior, config, privateData] = [
        decodeStack(request.prior),
        decodeStack(request.config),
        decodePrivateData(request.private),
      ];
      return stackResponse(
        await (config
          ? planStack(provider, { prior, config, privateData })
          : planDestroy(provider, prior, privateData)),
      );
    },
    async ApplyResourceChange(request) {
      const { applyStack, deleteStack } = await work();
      const [prior, planned, privateData] = [
        decodeStack(request.prior),
        decodeStack(request.planned),
        decodePrivateData(request.private),
      ];
      if (!planned) return stackResponse(await deleteStack(provider, prior ?? {}, privateData));
      return stackResponse(
        await applyStack(provider, { prior, config: decodeStack(request.config) ?? {}, privateData }, planned),
      );
    },
    async ImportResourceState({ typeName, id = "" }) {
      const answer = await (await work()).importStack(provider, id);
      const { diagnostics, ...resource } = stackResponse(answer);
      return { diagnostics, resources: answer.state ? [{ typeName, ...resource }] : [] };
    },
    async MoveResourceState({ sourceType = "", sourceState }) {
      const json = Buffer.from(sourceState?.json ?? []).toString();
      return stackResponse(await (await work()).moveStack(provider, sourceType, json));
    },
    async ReadDataSource({ typeName, config }) {
      const { readFiles, readValues } = await work();
      const [schema, read] = typeName === "tfk8s_files" ? [FILES_DIGEST, readFiles] : [VALUES, readValues];
      return responseOf(await read(provider, objectIn(config, schema) ?? {}), schema);
    },
  };
}

function objectIn(value: Message<"DynamicValue"> | undefined, { attributes }: Schema): TfObject | null {
  const decoded = decodeValue(value?.msgpack ?? new Uint8Array(), objectType(attributes));
  return isTfObject(decoded) ? decoded : null;
}

function responseOf(
  { state, privateData, diagnostics }: CallResponse,
  { attributes }: Schema,
): Message<"ReadResponse"> {
  const msgpack = encodeValue(state, objectType(attributes));
  return { state: { msgpack }, private: privateData && encodePrivateData(privateData), diagnostics };
}

/** Checks what the schema's types cannot express about a stack's inputs. */
export function validateStack(config: TfObject, takesWriteOnly: boolean): Message<"Diagnostic">[] {
  const mistakes = [...mistakesIn(chartArgument, config), ...mistakesIn(clusterArgument, config)];
  for (const name of ["vars", "sensitive_vars", "vars_wo"]) {
    if (!passes(config[name], isTfObject)) mistakes.push([`${name} is not a map`, `Write ${name} = { NAME = VALUE }.`]);
  }
  const isFlag = (value: TfValue): boolean => passes(value, (one) => typeof one === "boolean");
  if (!passes(config.show_manifests, (value) => (Array.isArray(value) ? value.every(isFlag) : isFlag(value))))
    mistakes.push(["show_manifests is not a bool", "Give true, or a list with one bool for each of manifests."]);
  if (!passes(config.show_chart_values, (value) => Array.isArray(value) || typeof value === "boolean"))
    mistakes.push(["show_chart_values is not a bool", 'Give true, or a list of "values[0]" and keys of set.']);
  if (!takesWriteOnly && (config.vars_wo ?? null) !== null)
    mistakes.push(["vars_wo needs Terraform or OpenTofu 1.11 or later", "Upgrade, or use sensitive_vars."]);
  if (!takesWriteOnly && (config.repository_password_wo ?? null) !== null)
    mistakes.push([
      "repository_password_wo needs Terraform or OpenTofu 1.11 or later",
      "Upgrade, or set TFK8S_CHART_PASSWORD.",
    ]);
  return errorsOf(mistakes);
}

type Mistake = [summary: string, detail: string];

function mistakesIn(read: (config: TfObject) => TfValue, config: TfObject): Mistake[] {
  try {
    read(config);
    return [];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return error.problems.map(({ message, next }) => [
      message.replace(/\.$/, ""),
      typeof next === "string" ? next : "",
    ]);
  }
}

function errorsOf(mistakes: Mistake[]): Message<"Diagnostic">[] {
  return mistakes.map(([summary, detail]) => ({ severity: SEVERITY.error, summary, detail }));
}

function passes(given: TfValue | undefined, test: (value: TfValue) => boolean): boolean {
  const value = given instanceof Dynamic ? given.value : (given ?? null);
  return value === null || isUnknown(value) || test(value);
}
