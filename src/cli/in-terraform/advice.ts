import { join } from "shlex";
import type { Problem } from "../../model/errors.ts";
import type { Request } from "./request.ts";

const INPUTS =
  /(?:([Pp])ass )?--(adopt|allow-delete|cluster|create-namespace|name|replace|take-over|timeout)\b( [\da-f]{10}\b)?/g;

const DEPENDS_ON = /name what installs that in tfk8s\.io\/depends-on/;

/** Advice names flags. Terraform's users have inputs instead: HCL in the module, and strings in a query. */
export function inTerraformWords(
  problems: Problem[],
  { name, namespace }: Partial<Request>,
  form: "module" | "query",
): Problem[] {
  const flags = problems.flatMap(({ remedy }) => (remedy && "flags" in remedy ? [remedy.flags] : []));
  return problems.map((problem) => {
    const { remedy } = problem;
    const next = problem.next
      ?.replace(DEPENDS_ON, "$&, or in depends_on if Terraform installs it")
      .replace(
        INPUTS,
        (_, verb: string | undefined, flag: string) =>
          `${verb ? `${verb === "P" ? "S" : "s"}et ` : ""}${flag.replace("-", "_")}`,
      );
    if (!remedy) return { ...problem, next };
    if ("command" in remedy)
      return {
        ...problem,
        next,
        command:
          name && join(["tfk8s", remedy.command, ...remedy.objects, "--name", name, "-n", namespace ?? "default"]),
      };
    const [flag = ""] = remedy.flags;
    const values = [...new Set(flags.flatMap(([other, ...rest]) => (other === flag ? rest : [])))];
    const list = form === "module" ? JSON.stringify(values) : `jsonencode(${JSON.stringify(values)})`;
    return { ...problem, next, command: `${flag.slice(2).replace("-", "_")} = ${values.length > 0 ? list : "true"}` };
  });
}
