import { counted } from "../model/collections.ts";
import type { Trouble } from "./pod-trouble.ts";
import { quote } from "./verdict.ts";

export interface Finding {
  /** A phrase. */
  reason: string;
  next?: string;
}

export function describeTrouble({ kind, container, reason, restarts, needs: [need] }: Trouble): Finding {
  if (need) {
    const lacking = `${need.kind} ${need.name}`;
    const cause =
      need.key === undefined ? `${lacking}, which is missing` : `key ${need.key}, which is missing from ${lacking}`;
    return { reason: quote(`a Pod needs ${cause}`), next: "Create it, or correct the reference, and apply again." };
  }
  if (kind === "crash") {
    return {
      reason: quote(`container ${container} is in a crash loop (${counted(restarts, "restart")})`),
      next: "Fix what makes it exit, and apply again.",
    };
  }
  if (kind === "image") {
    return {
      reason: quote(`the image of container ${container} cannot be pulled (${reason})`),
      next: "Check the image's name and tag, and the Pod's imagePullSecrets.",
    };
  }
  return {
    reason: quote(`container ${container} cannot be created (${reason})`),
    next: "Remove the cause that its state names, and apply again.",
  };
}
