import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { DesiredObject } from "../../../src/model/desired.ts";
import type { Removal } from "../../../src/model/plan.ts";
import { stageOf, teardownRounds } from "../../../src/engine/plan/order.ts";
import { deletion, idFrom, namesOf, objectFrom } from "./support.ts";

const needing = (text: string, ...others: string[]) =>
  deletion(text, { annotations: { "tfk8s.io/depends-on": others.join(",") } });

function roundsOf(removals: Removal[]): Removal[][] {
  const resources = removals.map(({ entry: { id, apiVersion, plural } }) => {
    return { ...id, apiVersion, plural, namespaced: id.namespace !== "", shortNames: [], verbs: [], hasStatus: false };
  });
  return teardownRounds(removals, resources, "home");
}

test("kinds are applied in stages, and a custom kind under k8s.io counts as custom", () => {
  const stages = [
    ["Namespace/a", "CustomResourceDefinition.apiextensions.k8s.io/a"],
    ["Secret/home/a", "Role.rbac.authorization.k8s.io/home/a", "PriorityClass.scheduling.k8s.io/a"],
    ["RoleBinding.rbac.authorization.k8s.io/home/a"],
    ["Pod/home/a", "CronJob.batch/home/a", "Deployment.apps/home/a"],
    ["APIService.apiregistration.k8s.io/a", "MutatingWebhookConfiguration.admissionregistration.k8s.io/a"],
    ["Gateway.gateway.networking.k8s.io/home/a", "Service.serving.knative.dev/home/a"],
  ];
  const stage = (text: string) =>
    stageOf({ id: idFrom(text), manifest: { object: objectFrom(text) } } as DesiredObject);
  expect(stages.map((names) => [...new Set(names.map(stage))])).toEqual([[0], [1], [2], [4], [5], [6]]);
});

describe("a teardown", () => {
  test("ends with CRDs, then Namespaces, then the home Namespace, whatever they depend on", () => {
    const removals = [
      needing("Namespace/home", "secret/a"),
      deletion("Namespace/other"),
      needing("CustomResourceDefinition.apiextensions.k8s.io/a", "secret/a"),
      deletion("Secret/home/a"),
    ];
    expect(roundsOf(removals).map(namesOf)).toEqual(
      namesOf(removals)
        .reverse()
        .map((name) => [name]),
    );
  });

  test("takes a dependant early, so that no custom resource outlives a controller", () => {
    const removals = [
      needing("Deployment.apps/home/app", "database/db"),
      needing("Deployment.apps/home/queue-operator", "certificate/tls"),
      deletion("Deployment.apps/home/other-operators"),
      ...["Database.example.test/home/db", "Certificate.example.test/home/tls", "Queue.example.test/home/q"].map(
        (name) => deletion(name),
      ),
    ];
    expect(roundsOf(removals).map(namesOf)).toEqual([
      ["Queue/home/q"],
      ["Deployment/home/app", "Deployment/home/queue-operator"],
      ["Database/home/db", "Certificate/home/tls"],
      ["Deployment/home/other-operators"],
    ]);
  });

  test("takes every object once, and dependants first unless dependencies form a cycle", () => {
    const kind = fc.constantFrom("Secret", "Deployment.apps", "Widget.example.test");
    const graph = fc.array(fc.tuple(kind, fc.array(fc.nat(9), { maxLength: 3 })), { maxLength: 10 });
    const check = (nodes: [string, number[]][], cyclic: boolean) => {
      const edges = nodes.map(([, needs], i) => needs.filter((other) => other < (cyclic ? nodes.length : i)));
      const name = (i: number) => `${nodes[i]![0]}/home/o${i}`;
      const removals = edges.map((needs, i) => needing(name(i), ...needs.map(name)));
      const rounds = roundsOf(removals);
      expect(namesOf(rounds.flat()).sort()).toEqual(namesOf(removals).sort());
      const roundOf = (i: number) => rounds.findIndex((round) => round.includes(removals[i]!));
      if (!cyclic)
        edges.forEach((needs, i) => needs.forEach((other) => expect(roundOf(i)).toBeLessThan(roundOf(other))));
    };
    fc.assert(fc.property(graph, fc.boolean(), check), { seed: 14, numRuns: 300 });
  });
});
