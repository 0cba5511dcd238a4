// A certificate that a chart generates is never renewed unasked, so its user is told in time.
import { X509Certificate } from "node:crypto";
import { advice, pass } from "../../model/advice.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { stringAt } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf } from "../../model/object.ts";
import { generatedKeys } from "./generated.ts";

const THIRTY_DAYS = 30 * 24 * 60 * 60 * 1000;

/** Warns of each generated certificate that has less than 30 days left, or less than a third of a shorter lifetime. */
export function warnOfExpiry(
  manifests: Manifest[],
  { stack, emit }: Pick<ClusterView, "stack" | "emit">,
  now: number,
): void {
  for (const manifest of manifests)
    for (const key of generatedKeys(manifest)) {
      const certificate = certificateIn(Buffer.from(stringAt(manifest.object, "data", key) ?? "", "base64"));
      if (!certificate) continue;
      const [start, end] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
      if (end - now >= Math.min(THIRTY_DAYS, (end - start) / 3)) continue;
      const id = idOf(manifest.object);
      const day = new Date(end).toISOString().slice(0, 10);
      emit({
        type: "warning",
        object: { ...id, namespace: id.namespace || stack.namespace },
        text: `The certificate that the chart generated in ${key} ${end < now ? "expired" : "expires"} on ${day}.`,
        next: advice`To renew it, ${pass("rerender")} and ${pass("secrets", "overwrite")}. If the chart keeps it through lookup, delete the Secret first.`,
      });
    }
}

function certificateIn(bytes: Buffer): X509Certificate | undefined {
  try {
    return bytes.includes("BEGIN CERTIFICATE") ? new X509Certificate(bytes) : undefined;
  } catch {
    return undefined;
  }
}
