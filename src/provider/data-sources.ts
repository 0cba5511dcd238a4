// The data sources tfk8s_values and tfk8s_files.
import { Failure } from "../model/errors.ts";
import type { TfObject } from "../tfplugin/values.ts";
import { runCall, stackIn } from "./call.ts";
import { clusterFor, knownClusterArguments, operationFor } from "./connection.ts";
import { fieldsOf, outputsOf, readOptionsOf, valueIn } from "./inputs.ts";
import type { ProviderProcess } from "./provider.ts";
import { chartContents, filesDigest, readFileTexts } from "./render.ts";
import { requestOf } from "./request.ts";
import type { CallResponse } from "./state.ts";

export function readValues(provider: ProviderProcess, config: TfObject): Promise<CallResponse> {
  const failed = "has values that cannot be read";
  return runCall(provider, { about: config, failed, unchanged: { state: null } }, async (call) => {
    const options = { ...readOptionsOf(config), wait: config.wait !== false };
    if (options.reads.length === 0)
      throw new Failure({
        message: "There is nothing to read.",
        next: 'Add read = { address = "service/web:{.spec.clusterIP}" }.',
      });
    const cluster = await clusterFor(call, knownClusterArguments(provider, config), { mayBeNew: true });
    const { name, namespace } = stackIn(config);
    // A stack name only helps to find objects in other namespaces, so a read works without one.
    const stack = cluster.stack({ name: name || "none", namespace });
    const { values, problems } = await stack.read(options, operationFor(call, config));
    return { state: { ...config, ...outputsOf(config, (read) => valueIn(values, read)) }, problems };
  });
}

export function readFiles(provider: ProviderProcess, config: TfObject): Promise<CallResponse> {
  const failed = "has files that cannot be read";
  return runCall(provider, { about: {}, failed, unchanged: { state: null } }, async (call) => {
    const texts = await readFileTexts(call, requestOf(fieldsOf(config)).sources, { keep: true });
    return {
      state: { ...config, digest: await filesDigest([...texts, ...((await chartContents(call, config)) ?? [])]) },
    };
  });
}
