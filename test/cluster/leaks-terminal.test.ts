import { describe, expect, test } from "vitest";
import { configMap, crd, customResource, eventually } from "../support/index.ts";
import { isObjectWrite, LOCK, site } from "./faults-support.ts";
import { FORMS } from "./leaks-support.ts";

// Retitles the window, clears the screen in two ways, rewinds the line and reverses the text.
const HOSTILE = "before\u001b]0;title\u0007\u001b[2J\u009b2J\r\b\u202eafter";

describe.concurrent("control characters do not reach the terminal", () => {
  test.for(FORMS.map((form) => ({ form, name: form.join(" ") })))("with $name", async ({ form }) => {
    const box = await site();
    async function check(running: ReturnType<typeof box.begin>, code: number): Promise<void> {
      const result = await running.done;
      const printed = result.stdout + result.stderr;
      expect(printed).not.toMatch(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u);
      expect({ code: result.code, printed }).toEqual({ code, printed: expect.stringMatching(/before.*after/s) });
    }
    const definition = await box.api.create(crd(box.group));
    await eventually(() => box.api.list(`widget.${box.group}`));
    const widget = (value: string) => customResource(definition, "one", { [HOSTILE]: value });

    // From manifests: keys and values in a diff, and a file's name.
    expect(await box.apply([widget("old")], "--no-wait")).toMatchObject({ code: 0 });
    box.write({ [`${HOSTILE}.yaml`]: [widget(HOSTILE), configMap("new", { text: `line\n${HOSTILE}\n` })] });
    await check(box.begin("plan", "-f", `${HOSTILE}.yaml`, ...form), 0);

    // From the server: a status, an error, and the holder of a lock.
    await box.api.setStatus(widget(""), {
      conditions: [{ type: "Ready", status: "False", reason: HOSTILE, message: HOSTILE }],
    });
    await check(box.begin("status", ...form), 0);
    box.relay.rule = (request) => (isObjectWrite(request) ? { answer: { status: 400, body: HOSTILE } } : undefined);
    await check(box.begin("destroy", "--yes", ...form), 1);
    const lock = JSON.stringify({ id: "other", who: HOSTILE, renewed: new Date(Date.now() + 60_000) });
    await box.api.patch(box.copy, { metadata: { annotations: { [LOCK]: lock } } });
    await check(box.begin("destroy", "--yes", "--timeout", "1ms", ...form), 3);
    await box.api.delete(definition);
  });
});
