// What a command prints on stderr while it runs: a spinner in a terminal, and plain lines in a log.
import type { Ora } from "ora";
import { isPending } from "../model/change.ts";
import { counted } from "../model/collections.ts";
import type { Emit, Event } from "../model/events.ts";
import { isCrd } from "../model/kinds.ts";
import { keyOf, nameOf, type ObjectId } from "../model/object.ts";
import { changeLine, labelled } from "./changes.ts";
import { linesOf, oneLine, shorten } from "./escape.ts";
import { withLabel } from "./problems.ts";
import { widthOf } from "./streams.ts";
import { firstOf, wrap, type Style } from "./style.ts";
import { STATE_COLOURS } from "./text.ts";

type EventOf<T> = Extract<Event, { type: T }>;

export interface ProgressPrinter {
  emit: Emit;
  /** Clears the spinner and flushes buffered lines. The next event restarts the spinner. */
  pause: () => void;
}

export interface ProgressOptions {
  print: (lines: string[]) => void;
  style: Style;
  live: boolean;
  verbose: boolean;
}

const MOST_REPEATS = 5;
const MOST_NAMED = 5;
// Milliseconds before a wait is logged. Most waits end sooner, and the rest have a more useful reason by then.
const BRIEF_WAIT = 800;

// Milliseconds for which lines are buffered. With thousands of objects, a write for each line costs as much as their
// requests do.
const BUFFER_TIME = 100;

export function createProgress({ print: write, style, live, verbose }: ProgressOptions): ProgressPrinter {
  const { paint } = style;
  let buffered: string[] = [];
  let flushTimer: NodeJS.Timeout | undefined;
  const print = (lines: string[]): void => {
    const all = [...buffered, ...lines];
    clearTimeout(flushTimer);
    [buffered, flushTimer] = [[], undefined];
    if (all.length > 0) write(all);
  };
  const printSoon = (lines: string[]): void => {
    buffered.push(...lines);
    flushTimer ??= setTimeout(print, BUFFER_TIME, []);
  };
  let activity: EventOf<"activity"> = { type: "activity", text: "Working" };
  let pending = new Map<string, EventOf<"waiting">["pending"][number]>();
  let waitingSince = 0;
  const awaited = new Set<string>();
  const announced = new Set<string>();
  let announcing: NodeJS.Timeout | undefined;
  const warned = new Map<string, Set<string>>();

  const elapsed = (): string => duration(Date.now() - waitingSince);
  const describe = (): string => {
    const [first] = pending.values();
    if (!first) return oneLine(activityText(activity));
    const others = pending.size > 1 ? ` and ${pending.size - 1} more` : "";
    return oneLine(`Waiting ${elapsed()} for ${nameOf(first.id)}${others}: ${first.reason}`);
  };
  const waitLines = (title: string): string[] => {
    const { shown, hidden } = firstOf([...pending.values()], MOST_NAMED, { ...style, fold: true });
    const lines = shown.flatMap(({ id, reason }) => wrap(oneLine(`${nameOf(id)}: ${reason}`), style, "  ", "    "));
    return [title, ...lines, ...(hidden > 0 ? [`  ... and ${hidden} more`] : [])];
  };
  const beat = (): void => {
    if (pending.size === 0) print([`${describe()}...`]);
    // Skip waits that have just begun: `announce` is about to print them.
    else if ([...pending.keys()].some((key) => announced.has(key)))
      print(waitLines(`Still waiting after ${elapsed()}:`));
  };
  const ticker = live ? liveLine(describe, paint.level > 0) : heartbeat(beat);

  const announce = (): void => {
    announcing = undefined;
    const fresh = [...pending].filter(([key]) => !announced.has(key));
    for (const [key] of fresh) announced.add(key);
    const { shown, hidden } = firstOf(fresh, MOST_NAMED, style);
    const texts = shown.map(([, { id, reason }]) => oneLine(`Waiting for ${nameOf(id)}: ${reason}`));
    if (hidden > 0) texts.push(`Waiting for ${counted(hidden, "more object")}`);
    if (texts.length > 0) print(texts.flatMap((text) => wrap(text, style, "", "  ")));
  };

  const onWaiting = (event: EventOf<"waiting">): void => {
    const hasNew = event.pending.some(({ id }) => !awaited.has(keyOf(id)));
    if (hasNew && pending.size === 0) waitingSince = Date.now();
    pending = new Map(event.pending.map((entry) => [keyOf(entry.id), entry]));
    for (const key of pending.keys()) awaited.add(key);
    if (pending.size === 0) stopAnnouncing();
    else if (!live) announcing ??= setTimeout(announce, BRIEF_WAIT).unref();
  };

  const stopAnnouncing = (): void => {
    clearTimeout(announcing);
    announcing = undefined;
  };

  const stopWaitingFor = (id: ObjectId): void => {
    pending.delete(keyOf(id));
    if (pending.size === 0) stopAnnouncing();
  };

  const onReady = ({ id, state }: EventOf<"ready">): void => {
    if (!awaited.delete(keyOf(id))) return;
    stopWaitingFor(id);
    // Every new CRD takes a moment to be served, so its readiness is printed only if its wait was.
    if (!isCrd(id) || announced.has(keyOf(id))) print(labelled(state, paint[STATE_COLOURS[state]], nameOf(id), style));
  };

  // The server repeats a warning for the dry run and the write, and for every object of a deprecated API.
  const onWarning = ({ text, object }: EventOf<"warning">): void => {
    const subject = object ? `${nameOf(object)}: ` : "";
    const subjects = warned.get(text) ?? new Set<string>();
    if (subjects.has(subject)) return;
    warned.set(text, subjects.add(subject));
    if (verbose || subjects.size <= MOST_REPEATS) print(warningLines(subject + text, style));
    else if (subjects.size === MOST_REPEATS + 1) print(warningLines(`More objects (see --verbose): ${text}`, style));
  };

  const emit: Emit = (event) => {
    switch (event.type) {
      case "target":
        return print(targetLines(event, style));
      case "notice":
        return print(linesOf(event.text).flatMap((line) => wrap(line, style)));
      case "warning":
        return onWarning(event);
      case "request":
        return verbose ? print([paint.dim(requestLine(event))]) : undefined;
      case "done":
        stopWaitingFor(event.change.id);
        return isPending(event.change) ? printSoon(changeLine(event.change, "past", style)) : undefined;
      case "ready":
        return onReady(event);
      case "activity":
        activity = event;
        return ticker.update();
      case "waiting":
        onWaiting(event);
        return ticker.update();
    }
  };
  const pause = (): void => {
    stopAnnouncing();
    ticker.stop();
    print([]);
  };
  return { emit, pause };
}

function targetLines({ server, origin, stack }: EventOf<"target">, style: Style): string[] {
  const row = (label: string, text: string): string[] => wrap(oneLine(text), style, label.padEnd(13), " ".repeat(13));
  const stackRow = stack ? row("Stack:", `${stack.name} in namespace ${stack.namespace}`) : [];
  return [...row("Server:", server), ...row("Credentials:", origin), ...stackRow, ""];
}

function warningLines(text: string, style: Style): string[] {
  const [first = "", ...rest] = linesOf(text);
  return [
    ...withLabel("Warning", style.paint.bold.yellow, first, style),
    ...rest.flatMap((line) => wrap(line, style, "  ", "  ")),
  ];
}

function requestLine({ method, path, status, milliseconds }: EventOf<"request">): string {
  return oneLine(`${method} ${path} ${status ?? "no answer"} (${Math.round(milliseconds)} ms)`);
}

function activityText({ text, done, total }: EventOf<"activity">): string {
  return total === undefined ? text : `${text} (${done ?? 0} of ${total})`;
}

function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
}

/** Shows what the command is doing, as a spinner or as periodic log lines. */
export interface Ticker {
  /** Starts the ticker, unless it is running. */
  update: () => void;
  /** Stops the ticker until the next `update`. */
  stop: () => void;
}

// Milliseconds before the spinner appears. A shorter run never loads it.
const DELAY = 150;
const REFRESH = 200;

/** A spinner on the terminal's last line. ora clears and redraws it around other output. */
export function liveLine(describe: () => string, coloured: boolean): Ticker {
  let timer: NodeJS.Timeout | undefined;
  let spinner: Ora | undefined;

  const draw = async (): Promise<void> => {
    const { default: ora } = await import("ora");
    if (timer === undefined) return;
    // If ora read stdin or hid the cursor, it would handle Ctrl-C and exit before the inventory is saved.
    spinner ??= ora({ discardStdin: false, hideCursor: false, isEnabled: true, color: coloured && "cyan" });
    spinner.text = shorten(describe(), (widthOf(process.stderr) ?? 80) - 3);
    if (!spinner.isSpinning) spinner.start();
    clearTimeout(timer);
    timer = setTimeout(() => void draw(), REFRESH).unref();
  };

  return {
    update: () => void (timer ??= setTimeout(() => void draw(), DELAY).unref()),
    stop: () => {
      clearTimeout(timer);
      timer = undefined;
      if (spinner?.isSpinning) spinner.stop();
    },
  };
}

const FIRST_PAUSE = 10_000;
const LONGEST_PAUSE = 60_000;

/** For logs: calls `beat` at growing intervals, so that a long wait is neither silent nor a flood. */
export function heartbeat(beat: () => void): Ticker {
  let timer: NodeJS.Timeout | undefined;
  const after = (pause: number): NodeJS.Timeout =>
    setTimeout(() => {
      beat();
      timer = after(Math.min(pause * 1.5, LONGEST_PAUSE));
    }, pause).unref();
  return {
    update: () => void (timer ??= after(FIRST_PAUSE)),
    stop: () => {
      clearTimeout(timer);
      timer = undefined;
    },
  };
}
