import { Failure } from "../model/errors.ts";
import { at } from "../model/json.ts";
import { mapIn, readMapFile } from "../sources/manifests/variables.ts";
import type { HostContext } from "../system/host.ts";
import type { ProviderConfig } from "./plugin/provider.ts";

/** The provider's own arguments: HCL if the file's name says so, or else YAML or JSON. */
export async function readProviderConfig(
  path: string | undefined,
  provider: string,
  host: HostContext,
): Promise<ProviderConfig> {
  if (path === undefined) return { input: {} };
  const { file, text, encrypted = [] } = await readMapFile(path, host);
  const input = /\.(tf|tofu|hcl|tfvars)$/i.test(file)
    ? (await import("../sources/template/body.ts")).parseProviderBlock(text, file, provider)
    : mapIn(
        file,
        text,
        'Write each argument as "name: value". A file in Terraform\'s syntax must be named *.tf or *.hcl.',
      );
  // An empty file is refused: with its defaults, the provider may reach another server and create resources there.
  if (!input) throw new Failure({ source: { file }, message: "It is empty.", next: "Fill it, or leave out --config." });
  for (const position of encrypted === "whole" ? [[]] : encrypted.flat()) host.redactor.add(at(input, ...position));
  return { file, input };
}
