import { describe, expect, test } from "vitest";
import { writesOf } from "../../../src/engine/plan/judge.ts";
import { adviceText } from "../../../src/model/advice.ts";
import { markedIfAtRisk, forgetting, leftBehind, decideRemoval } from "../../../src/engine/plan/removals.ts";
import { mergeInto } from "../../../src/merge/apply.ts";
import { patchInto } from "../../../src/merge/patch-mode.ts";
import { noteOf } from "../../../src/model/reason-text.ts";
import type { Json } from "../../support/api.ts";
import { stack } from "./support.ts";
import { boundTo, entryFor, KEEP, labelsOf, leaves, ownedBy, planFor, stays, theirs, told } from "./world.ts";

const [DB, GLOBAL, SET] = ["Db.x.test/home/pg", "Global.x.test/all", "StatefulSet.apps/home/db"];
const [CLAIM, VOLUME, CRD] = [
  "PersistentVolumeClaim/home/data",
  "PersistentVolume/disk",
  "CustomResourceDefinition.apiextensions.k8s.io/dbs.x.test",
];
const other = stays("ConfigMap/home/other");
const definition = (scope = "Namespaced") => ({
  spec: { group: "x.test", scope, names: { kind: "Db", plural: "dbs" }, versions: [{ name: "v1", served: true }] },
});
const set = (replicas: number, policy: object = {}) => ({
  spec: {
    replicas,
    volumeClaimTemplates: [{ metadata: { name: "data" } }],
    persistentVolumeClaimRetentionPolicy: policy,
  },
});
const claimOf = (ordinal: number, ...parts) => theirs(`PersistentVolumeClaim/home/data-db-${ordinal}`, ...parts);
const controlledBy = (owner: string) => ({
  metadata: { ownerReferences: [{ ...ownedBy(owner).metadata.ownerReferences[0], controller: true }] },
});
const destroy = true;

/** Each row: a behaviour, the cluster, the flags, and the plan in words. */
const table = (rows) =>
  test.each<Json>(rows)("%s", (_, objects, given, said) => expect(told(objects, given)).toEqual(said));

describe("a claim that a deletion would reach", () => {
  const chain = (...parts) => [leaves(DB), theirs(SET, ownedBy(DB)), theirs(CLAIM, ownedBy(SET), ...parts)];
  const asks = ["delete pg: with PVC/data", "asks: Db/pg with PVC/data"];
  const kept = "it would take along PVC/data, marked to be kept";
  table([
    ["needs consent through any chain of owners", [other, ...chain()], {}, asks],
    [
      "needs it for a built-in owner too",
      [leaves("ConfigMap/home/pg"), theirs(CLAIM, ownedBy("ConfigMap/home/pg"))],
      {},
      ["delete pg: with PVC/data", "asks: ConfigMap/pg with PVC/data"],
    ],
    [
      "needs it for a cluster-scoped owner",
      [leaves(GLOBAL), theirs(CLAIM, ownedBy(GLOBAL))],
      {},
      ["delete all: with PVC/data", "asks: Global/all with PVC/data"],
    ],
    ["is named, and not asked about again, by destroy", chain(), { destroy }, ["delete pg: with PVC/data"]],
    ["keeps its owner in the stack if it is marked", [other, ...chain(KEEP)], {}, [`retain pg: ${kept}`]],
    ["keeps its owner in the cluster when the stack is destroyed", chain(KEEP), { destroy }, [`orphan pg: ${kept}`]],
    [
      "is said to be marked when --allow-delete lets it go",
      chain(KEEP),
      { allow: ["pg"] },
      ["delete pg: with PVC/data, marked to be kept"],
    ],
    [
      "keeps its owner while it is in the manifests",
      [leaves(DB), stays(CLAIM, ownedBy(DB))],
      {},
      ["retain pg: it would take along PVC/data, still in the stack"],
    ],
    [
      "keeps its owner if this run marks it",
      [leaves(DB), stays(CLAIM, ownedBy(DB))],
      { steps: { data: { change: KEEP } } },
      [`retain pg: ${kept}`],
    ],
    [
      "is asked about once if it is pruned too",
      [other, leaves(DB), leaves(CLAIM, ownedBy(DB))],
      {},
      ["delete pg", "delete data", "asks: PVC/data"],
    ],
    [
      "is no loss while a second owner survives",
      [leaves(DB), other, theirs(CLAIM, KEEP, ownedBy(DB, "ConfigMap/home/other"))],
      {},
      ["delete pg"],
    ],
    [
      "is a loss if the second owner is gone already",
      [leaves(DB), theirs(CLAIM, ownedBy(DB, "ConfigMap/home/gone"))],
      {},
      asks,
    ],
    [
      "is a loss if the second owner is in another namespace",
      [leaves(DB), theirs("Secret/far/s"), theirs(CLAIM, ownedBy(DB, "Secret/far/s"))],
      {},
      asks,
    ],
    [
      "is a loss to both owners if both go",
      [leaves(DB), leaves(GLOBAL), theirs(CLAIM, ownedBy(DB, GLOBAL))],
      { destroy },
      ["delete pg: with PVC/data", "delete all: with PVC/data"],
    ],
    [
      "is safe below an owner that is marked",
      [leaves(DB), theirs(SET, KEEP, ownedBy(DB)), theirs(CLAIM, ownedBy(SET))],
      {},
      ["delete pg: without StatefulSet/db, whose owner reference is removed"],
    ],
    [
      "counts for a StatefulSet that says Retain now, but still owns it",
      [leaves(SET, set(1)), claimOf(1, ownedBy(SET))],
      {},
      ["delete db: with PVC/data-db-1", "asks: StatefulSet/db with PVC/data-db-1"],
    ],
    [
      "counts under whenDeleted: Delete before the controller owns it",
      [leaves(SET, set(1, { whenDeleted: "Delete" })), claimOf(0, KEEP)],
      { destroy },
      ["orphan db: it would take along PVC/data-db-0, marked to be kept"],
    ],
    ["does not count under Retain", [leaves(SET, set(1)), claimOf(0)], {}, ["delete db"]],
  ]);
});

describe("an object whose owner is deleted", () => {
  const OWNER = "ConfigMap/home/owner";
  const detached = ["delete owner: without Secret/s, whose owner reference is removed"];
  const helm = { metadata: { annotations: { "meta.helm.sh/release-name": "r" } } };
  table([
    ["survives if it is in the manifests", [leaves(OWNER), stays("Secret/home/s", ownedBy(OWNER))], {}, detached],
    ["survives if it is marked", [leaves(OWNER), theirs("Secret/home/s", KEEP, controlledBy(OWNER))], {}, detached],
    [
      "survives if it is another stack's",
      [leaves(OWNER), theirs("Secret/home/s", labelsOf("blog"), ownedBy(OWNER))],
      {},
      detached,
    ],
    ["survives if it is another tool's", [leaves(OWNER), theirs("Secret/home/s", helm, ownedBy(OWNER))], {}, detached],
    [
      "survives whatever --allow-delete says of the owner",
      [leaves(OWNER), stays("Secret/home/s", ownedBy(OWNER))],
      { allow: ["owner"] },
      detached,
    ],
    [
      "survives further down the chain",
      [leaves(OWNER), theirs(DB, ownedBy(OWNER)), stays("Secret/home/s", ownedBy(DB))],
      {},
      detached,
    ],
    [
      "goes if a controller only copied the owner's labels",
      [leaves(OWNER), theirs("Secret/home/s", helm, labelsOf(stack.name), controlledBy(OWNER))],
      {},
      ["delete owner"],
    ],
    [
      "goes if it is a ReplicaSet with its Deployment's old mark",
      [leaves(OWNER), theirs("ReplicaSet.apps/home/r", KEEP, controlledBy(OWNER))],
      {},
      ["delete owner"],
    ],
  ]);
});

describe("a claim's volume", () => {
  table([
    [
      "is named under reclaim policy Delete",
      [leaves(CLAIM), theirs(VOLUME, boundTo("data"))],
      { destroy },
      ["delete data: with PersistentVolume/disk"],
    ],
    [
      "keeps the claim if it is marked",
      [leaves(CLAIM), leaves(VOLUME, KEEP, boundTo("data"))],
      { destroy },
      [
        "orphan data: it would take along PersistentVolume/disk, marked to be kept",
        "orphan disk: marked tfk8s.io/keep: true",
      ],
    ],
    [
      "keeps the claim if it is in the manifests",
      [leaves(CLAIM), stays(VOLUME, boundTo("data"))],
      {},
      ["retain data: it would take along PersistentVolume/disk, still in the stack"],
    ],
    [
      "keeps the claim's owner",
      [leaves(DB), theirs(CLAIM, ownedBy(DB)), theirs(VOLUME, KEEP, boundTo("data"))],
      { destroy },
      ["orphan pg: it would take along PersistentVolume/disk, marked to be kept"],
    ],
    [
      "keeps nothing under Retain",
      [leaves(CLAIM), theirs(VOLUME, KEEP, boundTo("data", "Retain"))],
      { destroy },
      ["delete data"],
    ],
    [
      "is not reported as kept when --allow-delete names the claim",
      [leaves(CLAIM), leaves(VOLUME, KEEP, boundTo("data"))],
      { destroy, allow: ["data"] },
      [
        "delete data: with PersistentVolume/disk, marked to be kept",
        "delete disk: with PVC/data, though marked tfk8s.io/keep: true",
      ],
    ],
  ]);

  test("is among the data that destroy names, unless it is retained", () => {
    const objects = [
      leaves(CLAIM),
      theirs(VOLUME, boundTo("data", "Retain")),
      leaves(SET),
      claimOf(0, ownedBy(SET)),
      theirs("PersistentVolume/wiped", boundTo("data-db-0")),
    ];
    expect(planFor(objects, { destroy }).dataLost).toEqual([
      "PersistentVolume/wiped",
      "PersistentVolumeClaim/home/data-db-0",
    ]);
  });
});

describe("scaling down under whenScaled: Delete", () => {
  /** A StatefulSet that was applied with one count, and is live with another. */
  function scaled(applied: number, live: number, status = {}) {
    const object = theirs(SET, set(applied, { whenScaled: "Delete" }));
    const written = mergeInto(object, { object, source: { file: "db.yaml" }, sensitive: [] }, stack, {
      autoscaled: false,
    });
    return stays(SET, written, { spec: { replicas: live }, status });
  }
  const to = (replicas: number, whenScaled = "Delete", more = {}) => ({
    steps: { db: { change: set(replicas, { whenScaled }), ...more } },
  });
  const claims = [claimOf(0), claimOf(1), claimOf(2)];
  const refusal = ["refuses: It is not scaled down, because that would delete PVC/data-db-1, marked to be kept."];
  table([
    [
      "names the claims that the manifest gives up",
      [scaled(3, 3), ...claims],
      to(2),
      ["update db: scaling down deletes PVC/data-db-2"],
    ],
    [
      "needs consent to heal drift",
      [scaled(2, 3), ...claims],
      to(2),
      ["update db: scaling down deletes PVC/data-db-2", "asks: StatefulSet/db with PVC/data-db-2"],
    ],
    [
      "needs consent for the drift within a change",
      [scaled(2, 3), ...claims],
      to(1),
      ["update db: scaling down deletes PVC/data-db-1, PVC/data-db-2", "asks: StatefulSet/db with PVC/data-db-2"],
    ],
    [
      "needs consent on someone else's StatefulSet",
      [scaled(3, 3), ...claims],
      to(2, "Delete", { patches: true }),
      ["update db: scaling down deletes PVC/data-db-2", "asks: StatefulSet/db with PVC/data-db-2"],
    ],
    [
      "needs consent when the manifest only drops its count",
      [scaled(2, 2), ...claims],
      to(1, "Delete", { object: { spec: {} } }),
      ["update db: scaling down deletes PVC/data-db-1", "asks: StatefulSet/db with PVC/data-db-1"],
    ],
    [
      "needs consent on a take-over, whatever the former manifest had",
      [stays(SET, scaled(2, 2), labelsOf("blog")), ...claims],
      to(1, "Delete", { action: "adopt" }),
      ["adopt db: scaling down deletes PVC/data-db-1", "asks: StatefulSet/db with PVC/data-db-1"],
    ],
    [
      "costs no more for a mistyped count",
      [scaled(2e9, 2e9), ...claims],
      to(2),
      ["update db: scaling down deletes PVC/data-db-2"],
    ],
    ["is refused past a marked claim", [scaled(2, 2), claimOf(1, KEEP)], to(0), refusal],
    [
      "is refused past one that this run marks",
      [scaled(2, 2), stays("PersistentVolumeClaim/home/data-db-1")],
      { steps: { ...to(1).steps, "data-db-1": { change: KEEP } } },
      refusal,
    ],
    [
      "is refused while that claim's Pod is still terminating",
      [scaled(1, 1, { replicas: 2 }), claimOf(1, KEEP)],
      to(1),
      refusal,
    ],
    [
      "is refused if the claims cannot be listed",
      [scaled(2, 2)],
      { ...to(1), unlisted: ["PersistentVolumeClaim/home"] },
      ["refuses: It is not scaled down, because that would delete claims that cannot be listed."],
    ],
    ["takes nothing once the policy is Retain", [scaled(2, 2), claimOf(1, KEEP)], to(0, "Retain"), []],
  ]);
});

describe("a claim that a Pod owns", () => {
  const [WEB, REPLICAS] = ["Deployment.apps/home/web", "ReplicaSet.apps/home/web-a"];
  const template = (image: string, volume: object = { ephemeral: {} }) => ({
    spec: { template: { spec: { containers: [{ image }], volumes: [volume] } } },
  });
  const podOf = (owner: string, ...parts) => [
    theirs("Pod/home/p-1", controlledBy(owner)),
    theirs(CLAIM, controlledBy("Pod/home/p-1"), ...parts),
  ];
  const workload = (text: string, ...parts) => stays(text, template("a"), { spec: { replicas: 3 } }, ...parts);
  const below = (...parts) => [theirs(REPLICAS, controlledBy(WEB)), ...podOf(REPLICAS, ...parts)];
  const web = (...parts) => [workload(WEB, ...parts), ...below(KEEP)];
  const direct = (text: string, ...parts) => [workload(text, ...parts), ...podOf(text, KEEP)];
  const to = (spec: object) => ({ steps: { web: { change: { spec } }, db: { change: { spec } } } });
  const rolled = template("b").spec;
  const partition = (partition: number) => ({ updateStrategy: { rollingUpdate: { partition } } });
  const outdated = { status: { replicas: 3, updatedReplicas: 1 } };
  const kept = "PVC/data, marked to be kept";
  const refusal = [`refuses: It is not updated, because that would delete ${kept}.`];
  table([
    [
      "keeps its workload if it is marked",
      [other, leaves(WEB), ...below(KEEP)],
      {},
      [`retain web: it would take along ${kept}`],
    ],
    [
      "stops a replacement if it is marked",
      web(),
      { steps: { web: { action: "replace", change: {}, replace: true } } },
      [`refuses: It is not replaced, because that would delete ${kept}.`],
    ],
    ["stops a rollout if it is marked", web(), to(rolled), refusal],
    ["stops a rollout that only takes a field out", web(), to({ template: { spec: { containers: [{}] } } }), refusal],
    ["stops a scale-down if it is marked", web(), to({ replicas: 2 }), refusal],
    ["goes with --allow-delete", web(), { ...to(rolled), allow: ["web"] }, [`update web: that deletes ${kept}`]],
    ["goes unasked if it is not marked", [workload(WEB), ...below()], to(rolled), []],
    [
      "stops a rollout if its volume is marked",
      [workload(WEB), ...below(), theirs(VOLUME, KEEP, boundTo("data"))],
      to(rolled),
      ["refuses: It is not updated, because that would delete PersistentVolume/disk, marked to be kept."],
    ],
    [
      "stops no rollout unseen",
      [workload(SET, set(3))],
      { ...to(rolled), unlisted: ["PersistentVolumeClaim/home"] },
      [],
    ],
    ["does not stop a scale-up", web(), to({ replicas: 4 }), []],
    ["does not stop a change to a paused Deployment", web(), to({ ...rolled, paused: true }), []],
    [
      "stops the rollout that resuming starts",
      web({ spec: { paused: true } }, outdated),
      to({ paused: false }),
      refusal,
    ],
    ["does not stop resuming with nothing to roll out", web({ spec: { paused: true } }), to({ paused: false }), []],
    ["stops a DaemonSet's rollout", direct("DaemonSet.apps/home/web"), to(rolled), refusal],
    ["does not stop a ReplicaSet's new template", direct("ReplicaSet.apps/home/web"), to(rolled), []],
    ["stops a Job's suspension", direct("Job.batch/home/web"), to({ suspend: true }), refusal],
    ["stops a StatefulSet's rollout", direct(SET), to({ ...rolled, ...partition(1) }), refusal],
    ["does not stop one above its ordinal", direct(SET), to({ ...rolled, ...partition(2) }), []],
    ["stops a lower partition", direct(SET, { spec: partition(2) }, outdated), to(partition(0)), refusal],
    ["does not stop one under OnDelete", direct(SET), to({ ...rolled, updateStrategy: { type: "OnDelete" } }), []],
    ["does not stop a scale-down that leaves its ordinal", direct(SET), to({ replicas: 2 }), []],
    [
      "stops a scale-down past its ordinal, under whenScaled: Delete too",
      direct(SET),
      to(set(1, { whenScaled: "Delete" }).spec),
      [`refuses: It is not scaled down, because that would delete ${kept}.`],
    ],
  ]);

  test("costs no request in the rollout of a workload with no ephemeral volume", () => {
    expect(writesOf(planFor(web(template("a", { emptyDir: {} })), to(rolled)), stack)).toEqual([]);
  });
});

describe("an update after which Kubernetes deletes the object itself", () => {
  const owning = { steps: { data: { change: ownedBy(DB) } } };
  const erasing = { steps: { disk: { change: boundTo("data") } } };
  const volume = (...parts) => stays(VOLUME, boundTo("data", "Retain"), ...parts);
  const erased = ["refuses: It is not updated, because Kubernetes would erase it, for lack of its claim."];
  const unlisted = ["PersistentVolumeClaim/home"];
  table([
    [
      "is refused if it names only owners that are gone",
      [stays(CLAIM)],
      owning,
      ["refuses: It is not updated, because Kubernetes would delete it, for lack of the owners that it names."],
    ],
    ["is none if the owner exists", [stays(CLAIM), theirs(DB)], owning, []],
    ["is none if the owner cannot be listed", [stays(CLAIM)], { ...owning, unlisted: ["Db.x.test/home"] }, []],
    ["is refused if it sets Delete on a volume whose claim is gone", [volume()], erasing, erased],
    ["is refused on a released volume", [volume({ status: { phase: "Released" } })], { ...erasing, unlisted }, erased],
    ["is none while the claim stays", [volume(), theirs(CLAIM)], erasing, []],
    [
      "goes ahead with --allow-delete",
      [volume()],
      { ...erasing, allow: ["disk"] },
      ["update disk: that deletes PersistentVolume/disk, still in the stack"],
    ],
  ]);

  test("is not made by taking back a patch that retains the volume of a claim that is destroyed", () => {
    const object = theirs(VOLUME, { spec: { persistentVolumeReclaimPolicy: "Retain" } });
    const patched = patchInto(theirs(VOLUME, boundTo("data")), { object, source: { file: "a" }, sensitive: [] }, stack);
    expect(told([leaves(CLAIM), { ...patched, role: "leaves" }], { destroy })).toEqual([
      "delete data",
      "orphan disk: with the patch taken back, Kubernetes would erase it, for lack of its claim",
    ]);
  });
});

describe("a replacement", () => {
  const replacing = (name: string, replace = true, change = {}) => ({
    steps: { [name]: { action: "replace", change, replace, reasons: [{ type: "stored", text: "x cannot change" }] } },
  });
  const owned = (...parts) => [stays(SET, set(1)), claimOf(0, ownedBy(SET), ...parts)];
  const widgets = (...parts) => [stays(CRD, definition()), stays(DB), theirs(CLAIM, ownedBy(DB), ...parts)];
  table([
    [
      "names the claims that --replace gives up",
      owned(),
      replacing("db"),
      ["replace db: x cannot change, so it is deleted with PVC/data-db-0"],
    ],
    [
      "takes none for the annotation alone",
      owned(),
      replacing("db", false),
      ["refuses: x cannot change, and a replacement would take along PVC/data-db-0."],
    ],
    [
      "takes no marked one",
      owned(KEEP),
      replacing("db"),
      ["refuses: It is not replaced, because that would delete PVC/data-db-0, marked to be kept."],
    ],
    [
      "of a CRD asks for its objects and their claims",
      widgets(),
      replacing("dbs.x.test"),
      [
        "replace dbs.x.test: x cannot change, so it is deleted with Db/pg, PVC/data",
        "create pg: its CRD is replaced",
        "asks: CustomResourceDefinition/dbs.x.test with Db/pg with PVC/data",
      ],
    ],
    [
      "of a CRD takes no marked claim",
      widgets(KEEP),
      replacing("dbs.x.test"),
      [
        "create pg: its CRD is replaced",
        "refuses: It is not replaced, because that would delete PVC/data, marked to be kept.",
      ],
    ],
    [
      "of a CRD takes no marked object",
      [stays(CRD, definition()), theirs(DB, KEEP)],
      replacing("dbs.x.test"),
      ["refuses: It is not replaced, because that would delete Db/pg, marked to be kept."],
    ],
  ]);

  test.each([
    [
      [stays(SET, set(1, { whenDeleted: "Delete" })), claimOf(0, KEEP, ownedBy(SET))],
      /apply with whenDeleted: Retain, and then make the change again\. Or/,
    ],
    [
      [stays(SET, set(1, { whenDeleted: "Delete" })), claimOf(1, KEEP, ownedBy(SET))],
      /whenDeleted: Retain.*scaled away.*metadata\.ownerReferences/,
    ],
    [owned(KEEP), /^To keep one, remove its owner from its metadata\.ownerReferences/],
  ])("that is refused says at once all that it takes to keep the claims: %#", (objects, advice) => {
    expect(adviceText(planFor(objects, replacing("db")).steps[0]!.problem!.next!)).toMatch(advice);
  });
});

describe("a Namespace or CRD", () => {
  const [HOME, WEB] = [leaves("Namespace/home"), "Deployment.apps/home/web"];
  const holding = (...names: string[]) => [`delete home: kept instead if it then still holds ${names.join(", ")}`];
  const endpoints = (manager: string) => theirs("Endpoints/home/e", { metadata: { managedFields: [{ manager }] } });
  const pullSecret = (name: string, key: string, account: string) =>
    theirs(`Secret/home/${name}`, { metadata: { annotations: { [key]: account } } });
  const openShift = [
    ...["builder", "deployer"].map((name) => theirs(`ServiceAccount/home/${name}`)),
    pullSecret("builder-token-x", "kubernetes.io/service-account.name", "builder"),
    pullSecret("deployer-dockercfg-x", "kubernetes.io/service-account.name", "deployer"),
    pullSecret("default-dockercfg-x", "openshift.io/internal-registry-auth-token.service-account", "default"),
    ...["image-builders", "image-pullers", "deployers"].map((name) =>
      theirs(`RoleBinding.rbac.authorization.k8s.io/home/system:${name}`),
    ),
    theirs("RoleBinding.authorization.openshift.io/home/system:deployers"),
    theirs("ConfigMap/home/istio-ca-crl"),
  ];
  table([
    [
      "is not held by what the control plane makes",
      [
        HOME,
        theirs("ServiceAccount/home/default"),
        theirs("ConfigMap/home/kube-root-ca.crt"),
        theirs("ConfigMap/home/tfk8s.shop"),
        endpoints("kube-controller-manager"),
      ],
      { destroy },
      ["delete home"],
    ],
    ["is not held by what OpenShift and Istio make", [HOME, ...openShift], { destroy }, ["delete home"]],
    [
      "is held by the same kinds when someone else made them",
      [
        HOME,
        theirs("ServiceAccount/home/default", labelsOf("blog")),
        theirs("ConfigMap/home/tfk8s.blog"),
        endpoints("kubectl"),
        theirs("Secret/home/builder-dockercfg-mine"),
      ],
      { destroy },
      holding("ConfigMap/tfk8s.blog", "Endpoints/e", "Secret/builder-dockercfg-mine", "ServiceAccount/default"),
    ],
    [
      "is held by a default that is marked",
      [HOME, theirs("ServiceAccount/home/default", KEEP)],
      { destroy },
      ["orphan home: it still holds ServiceAccount/default"],
    ],
    [
      "is not held by what the other deletions take",
      [HOME, leaves(WEB), theirs("Pod/home/pod", ownedBy(WEB)), theirs(CLAIM, ownedBy(WEB))],
      { destroy },
      ["delete home", "delete web: with PVC/data"],
    ],
    [
      "is held by a dependent that has a second owner",
      [HOME, leaves(WEB), theirs(GLOBAL), theirs("Secret/home/s", ownedBy(WEB, GLOBAL))],
      { destroy },
      [...holding("Secret/s"), "delete web"],
    ],
    [
      "names someone else's workload without its Pods",
      [HOME, theirs(WEB), theirs("Pod/home/pod", ownedBy(WEB))],
      { destroy },
      holding("Deployment/web"),
    ],
    [
      "names owners that form a cycle",
      [HOME, theirs("Secret/home/a", ownedBy("Secret/home/b")), theirs("Secret/home/b", ownedBy("Secret/home/a"))],
      { destroy },
      holding("Secret/a", "Secret/b"),
    ],
    [
      "is held by a kind that cannot be listed",
      [HOME],
      { destroy, unlisted: ["Secret/home"] },
      holding("Secret (cannot be listed)"),
    ],
    [
      "stays in the stack while it holds an object that an earlier run kept",
      [other, leaves("Namespace/old"), theirs("PersistentVolumeClaim/old/data", KEEP)],
      {},
      ["retain old: it still holds PVC/old/data"],
    ],
    [
      "stays with an owner that a marked claim keeps",
      [leaves(CRD, definition()), leaves(DB), theirs(CLAIM, KEEP, ownedBy(DB))],
      { destroy },
      [
        "orphan dbs.x.test: it still holds Db/pg, PVC/data",
        "orphan pg: it would take along PVC/data, marked to be kept",
      ],
    ],
    [
      "stays for the marked claim of a forgotten object",
      [leaves(CRD, definition()), theirs(DB), theirs(CLAIM, KEEP, ownedBy(DB))],
      { destroy },
      ["orphan dbs.x.test: it still holds Db/pg, PVC/data"],
    ],
    [
      "stops destroy if it is a CRD with others' objects",
      [leaves(CRD, definition()), theirs(DB)],
      { destroy },
      ["delete dbs.x.test: with Db/pg", "asks: CustomResourceDefinition/dbs.x.test with Db/pg"],
    ],
    [
      "stays while the manifests need it, whatever --allow-delete says",
      [leaves(CRD, definition()), stays(DB)],
      { allow: ["dbs.x.test"] },
      ["retain dbs.x.test: the stack still needs it"],
    ],
    [
      "is looked into when its owner is deleted",
      [leaves(GLOBAL), theirs("Namespace/team", ownedBy(GLOBAL)), theirs("Secret/team/s")],
      { destroy },
      ["delete all: with Namespace/team, Secret/team/s", "asks: Global/all with Namespace/team with Secret/team/s"],
    ],
  ]);
});

describe("what cannot be listed", () => {
  const unlisted = ["PersistentVolumeClaim/home"];
  const unknown = (kind: string) => [
    `delete pg: with ${kind} (cannot be listed)`,
    `asks: Db/pg with ${kind} (cannot be listed)`,
  ];
  table([
    ["needs consent if it is a custom resource's claims", [leaves(DB)], { unlisted }, unknown("PVC")],
    [
      "needs consent if it hides who owns a claim",
      [leaves(DB), theirs(CLAIM, ownedBy(SET))],
      { unlisted: ["StatefulSet.apps/home"] },
      unknown("StatefulSet.apps"),
    ],
    [
      "keeps a StatefulSet that deletes its claims",
      [leaves(SET, set(1, { whenDeleted: "Delete" }))],
      { unlisted, destroy },
      ["orphan db: it would take along claims that cannot be listed"],
    ],
    [
      "does not matter if no claim depends on it",
      [leaves(DB), theirs(CLAIM)],
      { unlisted: ["StatefulSet.apps/home"] },
      ["delete pg"],
    ],
    [
      "does not matter to kinds that own no claims",
      [other, leaves("ConfigMap/home/a"), leaves(SET)],
      { unlisted },
      ["delete a", "delete db"],
    ],
  ]);
});

describe("an object that leaves the stack", () => {
  const removalOf = (object) => decideRemoval(entryFor(object), undefined, { state: "present", object }, stack);
  test.each([
    [
      "a claim that a StatefulSet does not own yet",
      leaves("PersistentVolumeClaim/home/data-db-1"),
      "StatefulSet/home/db",
    ],
    ["a claim of a custom resource", leaves(CLAIM, ownedBy(DB)), "Db/home/pg"],
    ["a claim further down a chain", leaves(CLAIM, ownedBy("Pod/home/p")), "the Pod that owns it"],
    ["a volume that its claim would erase", leaves(VOLUME, boundTo("data")), "PersistentVolumeClaim/home/data"],
    ["a retained volume", leaves(VOLUME, boundTo("data", "Retain")), undefined],
    ["an unrelated claim", leaves("PersistentVolumeClaim/home/data-cache-1"), undefined],
  ])("by forget is marked if the stack could take it along: %s", (_, object, holder) => {
    const removal = markedIfAtRisk(
      forgetting(removalOf(object)),
      [SET, DB, CLAIM].map((text) => entryFor(stays(text))),
    );
    expect(noteOf(removal)).toBe(
      `no longer managed${holder ? `, and marked tfk8s.io/keep since ${holder} could take it along` : ""}`,
    );
    expect(leftBehind(removal, object, stack).metadata.annotations).toEqual(holder && KEEP.metadata.annotations);
  });

  test("keeps a mark that was only in its last manifest, if it is a claim", () => {
    const object = theirs(CLAIM, KEEP);
    const written = mergeInto(object, { object, source: { file: "a.yaml" }, sensitive: [] }, stack, {
      autoscaled: false,
    });
    const live = stays(CLAIM, written, { metadata: { annotations: { "tfk8s.io/keep": "false" } } });
    expect(leftBehind(removalOf(live), live, stack).metadata.annotations).toEqual(KEEP.metadata.annotations);
  });
});
