// How Terraform and a plugin find each other: https://github.com/hashicorp/go-plugin/blob/main/docs/internals.md

/** Terraform sets this variable when it starts a program as a plugin. Its value is public. */
export const MAGIC_COOKIE = {
  name: "TF_PLUGIN_MAGIC_COOKIE",
  value: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
};

export const SHUTDOWN_PATH = "/plugin.GRPCController/Shutdown";

export interface Handshake {
  protocol: 5 | 6;
  network: "unix" | "tcp";
  address: string;
  /** The plugin's TLS certificate, as DER. Absent if it does not use TLS. */
  certificate?: Buffer;
}

/** The first line that a plugin prints. */
export function formatHandshake({ protocol, network, address, certificate }: Handshake): string {
  const unpadded = certificate?.toString("base64").replace(/=+$/, "") ?? "";
  return `1|${protocol}|${network}|${address}|grpc|${unpadded}\n`;
}

/** Undefined if the line is not a handshake. It has no certificate, because the bridge does not ask for TLS. */
export function parseHandshake(line: string): Handshake | undefined {
  const [, protocol, network, address = ""] = /^1\|([56])\|(unix|tcp)\|([^|]+)\|grpc\b/.exec(line) ?? [];
  if (protocol === undefined) return undefined;
  return { protocol: protocol === "5" ? 5 : 6, network: network === "tcp" ? "tcp" : "unix", address };
}
