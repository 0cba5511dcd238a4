import { expect, it } from "vitest";
import { isReadyOnceStarted, judgeUptime } from "../../../src/readiness/uptime.ts";
import { condition, live } from "./objects.ts";

const at = (second: number) => new Date(second * 1000).toISOString();

/** The seconds that a ready Pod still has to stay up at second 1000. */
function remaining({ started, reported = started, lastRun = 0, isChanged = true, watchedFor = 0 }) {
  const lastState = lastRun ? { terminated: { startedAt: at(0), finishedAt: at(lastRun) } } : {};
  const container = { restartCount: lastRun ? 1 : 0, state: { running: { startedAt: at(started) } }, lastState };
  const managedFields = [{ time: at(reported), fieldsV1: { "f:status": {} } }];
  const status = { conditions: [condition("Ready", "True")], containerStatuses: [container] };
  const pod = live("v1", "Pod", {}, status, { managedFields });
  return judgeUptime([pod], { serverTime: 1_000_000, watchedFor, isChanged }).remaining / 1000;
}

it.each([
  ["has run for long", { started: 900 }, 0],
  ["has just started", { started: 999 }, 5],
  ["has just started, in a run that does not change it", { started: 999, isChanged: false }, 0],
  ["was reported late by a busy kubelet", { started: 990, reported: 999 }, 5],
  ["is on a node whose clock is ahead, and has been watched", { started: 1900, watchedFor: 4000 }, 1],
  ["crashed after 20 s, and has just started again", { started: 999, lastRun: 20, isChanged: false }, 25],
  ["crashed after ten minutes, and has just started again", { started: 999, lastRun: 600 }, 5],
])("a container with no probe that %s", (_, given, seconds) => {
  expect(remaining(given)).toBe(seconds);
});

it("a changed workload whose Pods cannot be read must itself stay ready for five seconds", () => {
  expect(judgeUptime([], { serverTime: 0, watchedFor: 1000, isChanged: true }).remaining).toBe(4000);
});

it.each([
  [{}, [{}], true],
  [{}, [{ livenessProbe: {} }], true],
  [{}, [{ readinessProbe: {} }, {}], false],
  [{ minReadySeconds: 1 }, [{}], false],
  [{ replicas: 0 }, [{}], false],
])("a Deployment with %j and the containers %j must show its uptime: %s", (spec, containers, expected) => {
  const deployment = live("apps/v1", "Deployment", { ...spec, template: { spec: { containers } } });
  expect(isReadyOnceStarted(deployment)).toBe(expected);
});
