// A resource has no way to report progress: Terraform prints only "Still creating...". So what is awaited goes straight
// to the terminal, if there is one, and to Terraform's log, where TF_LOG_PROVIDER=info shows it.
import { appendFileSync } from "node:fs";
import { oneLine } from "../report/escape.ts";
import { writeErr } from "../report/streams.ts";
import type { Emit } from "../model/events.ts";
import { nameOf } from "../model/object.ts";

const PAUSE = 3000;
const MOST_NAMED = 3;

/** Says something every few seconds at most, and only when there is news. */
export function createProgress(label: string, env: NodeJS.ProcessEnv): { emit: Emit; stop: () => void } {
  let [latest, said] = ["", ""];
  const say = (text: string): void => {
    const line = oneLine(`${label}: ${text}`);
    writeErr(`${JSON.stringify({ "@level": "info", "@message": line })}\n`);
    if (env.TF_IN_AUTOMATION) return;
    try {
      appendFileSync(process.platform === "win32" ? "\\\\.\\CONOUT$" : "/dev/tty", `${line}\n`, { flag: "r+" });
    } catch {
      // There is no terminal.
    }
  };
  const timer = setInterval(() => {
    if (latest !== said && latest !== "") say(latest);
    said = latest;
  }, PAUSE);
  return {
    emit(event) {
      if (event.type === "notice") latest = event.text;
      if (event.type !== "waiting") return;
      const named = event.pending.slice(0, MOST_NAMED).map(({ id, reason }) => `${nameOf(id)} (${reason})`);
      const rest = event.pending.length - named.length;
      latest = named.length === 0 ? "" : `Waiting for ${named.join(", ")}${rest > 0 ? ` and ${rest} more` : ""}`;
    },
    stop: () => clearInterval(timer),
  };
}
