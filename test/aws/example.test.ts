// The bridge runs examples/aws in one account of a moto, and Terraform runs the same resources in another.
// After each step, what AWS's own API shows of the two accounts must be equal.
import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { kindOf } from "../../src/operator/names.ts";
import { bridgeProject, type BridgeProject } from "../support/bridge.ts";
import { eventually, type Json } from "../support/index.ts";
import { startMoto, type Moto } from "../support/moto.ts";

const [OURS, THEIRS] = ["111111111111", "222222222222"];
const AMI = ["--var", "ami=ami-12c6146b"];
const MAIN = readFileSync("test/aws/main.tf", "utf8");
const RESOURCES = [...MAIN.matchAll(/^resource "(\w+)" "([\w-]+)"/gm)].map(([, type, name]) => ({
  type: type!,
  name: name!,
}));
const TYPES = [...new Set(RESOURCES.map(({ type }) => type))];
const SLOW = { timeout: 300_000, interval: 3000 };

let moto: Moto;
let box: BridgeProject;
let bridge: ReturnType<BridgeProject["bridge"]>;

const terraform = (...args: string[]) =>
  box.terraform(args, { cwd: "theirs", env: { ...moto.env, TF_VAR_ami: "ami-12c6146b" }, timeout: 600_000 });
const apply = () =>
  box.succeed(
    box.tfk8s(["apply", "-f", "k8s", ...AMI, "--name", "aws", "--context", "test", "--timeout", "8m"], {
      timeout: 600_000,
    }),
  );
const plan = () =>
  box.succeed(
    box.tfk8s(["bridge", "plan", "-f", "k8s", ...AMI, "--config", "aws.yaml", ...box.namespaces], {
      env: moto.env,
      timeout: 300_000,
    }),
  );

/** Makes the same change to the example and to Terraform's files. */
function edit(change: (text: string) => string): void {
  for (const file of ["k8s/network.yaml", "k8s/server.yaml", "theirs/main.tf"])
    box.write({ [file]: change(box.read(file)) });
}

/** An account's resources with each ID replaced by a name, and the IDs by those names. */
async function inspect(account: string): Promise<{ resources: Json; ids: Record<string, string> }> {
  const named = { Filters: [{ Name: "tag-key", Values: ["Name"] }] };
  const [
    { Vpcs },
    { Subnets },
    { SecurityGroups },
    { Reservations },
    { Buckets },
    { RoleDetailList },
    { InstanceProfiles },
  ] = await moto.call(
    account,
    ["ec2", "describe_vpcs", named],
    ["ec2", "describe_subnets", named],
    ["ec2", "describe_security_groups", named],
    ["ec2", "describe_instances"],
    ["s3", "list_buckets"],
    ["iam", "get_account_authorization_details", { Filter: ["Role"] }],
    ["iam", "list_instance_profiles"],
  );
  const instances = Reservations.flatMap(({ Instances }: Json) => Instances).filter(
    ({ State }: Json) => State.Name !== "terminated",
  );
  const scripts = await moto.call(
    account,
    ...instances.map(({ InstanceId }: Json) => [
      "ec2",
      "describe_instance_attribute",
      { InstanceId, Attribute: "userData" },
    ]),
  );
  const ids: Record<string, string> = {};
  function list(kind: string, items: Json[], idField: string, fields: string[]): Json[] {
    const rows = items.map((item) => {
      const tags = Object.fromEntries((item.Tags ?? []).map(({ Key, Value }: Json) => [Key, Value]));
      const name = `${kind}/${tags.Name ?? item.RoleName ?? item.InstanceProfileName ?? item.Name.split("-")[0]}`;
      ids[name] = item[idField];
      return { name, tags, ...Object.fromEntries(fields.map((field) => [field, item[field]])) };
    });
    return rows.sort((a, b) => a.name.localeCompare(b.name));
  }
  for (const [i, instance] of instances.entries())
    Object.assign(instance, { UserData: scripts[i].UserData, Profile: instance.IamInstanceProfile?.Arn });
  for (const profile of InstanceProfiles) profile.RoleNames = profile.Roles.map(({ RoleName }: Json) => RoleName);
  let text = JSON.stringify([
    ...list("vpc", Vpcs, "VpcId", ["CidrBlock"]),
    ...list("subnet", Subnets, "SubnetId", ["VpcId", "CidrBlock", "AvailabilityZone"]),
    ...list("group", SecurityGroups, "GroupId", ["VpcId", "GroupName", "IpPermissions", "IpPermissionsEgress"]),
    ...list("instance", instances, "InstanceId", [
      "ImageId",
      "InstanceType",
      "SubnetId",
      "SecurityGroups",
      "State",
      "UserData",
      "Profile",
    ]),
    ...list("bucket", Buckets, "Name", []),
    ...list("role", RoleDetailList, "RoleId", ["AssumeRolePolicyDocument", "RolePolicyList"]),
    ...list("profile", InstanceProfiles, "InstanceProfileId", ["RoleNames"]),
  ]).replaceAll(account, "ACCOUNT");
  for (const [name, id] of Object.entries(ids)) text = text.replaceAll(id, name);
  return { resources: JSON.parse(text), ids };
}

/** Runs a step on both sides. They must end with the same resources, and have made the same ones anew, which it returns. */
async function compare(
  ours: () => Promise<unknown>,
  theirs: () => Promise<unknown>,
): Promise<{ resources: Json[]; renewed: string[] }> {
  const before = await Promise.all([OURS, THEIRS].map(inspect));
  await Promise.all([ours(), theirs()]);
  const outcome = async (account: string, i: number) => {
    const { resources, ids } = await inspect(account);
    return {
      resources,
      renewed: Object.keys(ids)
        .filter((name) => ids[name] !== before[i]!.ids[name])
        .sort(),
    };
  };
  const expected = await outcome(THEIRS, 1);
  await eventually(async () => expect(await outcome(OURS, 0), bridge.output.stderr).toEqual(expected), SLOW);
  return expected;
}

beforeAll(async () => {
  moto = await startMoto();
  box = await bridgeProject(TYPES, { plugins: [moto.plugins] });
  const example = (name: string) => readFileSync(`examples/aws/${name}`, "utf8");
  box.write({
    "aws.yaml": moto.config(OURS),
    "k8s/network.yaml": example("k8s/network.yaml"),
    "k8s/server.yaml": example("k8s/server.yaml"),
    "theirs/providers.tf": example("providers.tf"),
    "theirs/provider.tf.json": { provider: { aws: moto.config(THEIRS) } },
    "theirs/main.tf": MAIN,
  });
  await terraform("init", `-plugin-dir=${moto.plugins}`);
  bridge = box.bridge(["--config", "aws.yaml", "--interval", "15s"], { env: moto.env, timeout: 3_600_000 });
});

describe("with the result that Terraform gets, the example", () => {
  test("is created", async () => {
    expect(await plan()).toContain(`Plan: ${RESOURCES.length} to create, 0 to update, 0 to replace, 0 unchanged.`);
    const { resources } = await compare(apply, () => terraform("apply", "-auto-approve"));
    expect(resources).toHaveLength(8);
    expect(JSON.stringify(resources)).toContain('"Resource":"arn:aws:s3:::bucket/assets/*"');
    expect(await plan()).toContain("No changes.");
  });

  test("is repaired, except for the tag that it ignores", async () => {
    async function damage(account: string): Promise<void> {
      const { ids } = await inspect(account);
      const rule = { IpProtocol: "tcp", FromPort: 443, ToPort: 443, IpRanges: [{ CidrIp: "10.0.0.0/16" }] };
      await moto.call(
        account,
        [
          "ec2",
          "create_tags",
          { Resources: [ids["vpc/net"], ids["instance/web"]], Tags: [{ Key: "Owner", Value: "ops" }] },
        ],
        ["ec2", "revoke_security_group_ingress", { GroupId: ids["group/web"], IpPermissions: [rule] }],
        ["ec2", "delete_subnet", { SubnetId: ids["subnet/b"] }],
        ["s3", "delete_bucket", { Bucket: ids["bucket/assets"] }],
      );
    }
    const { resources, renewed } = await compare(
      () => damage(OURS),
      () => damage(THEIRS).then(() => terraform("apply", "-auto-approve")),
    );
    expect(renewed).toEqual(["bucket/assets", "subnet/b"]);
    expect(resources.filter(({ tags }) => tags.Owner).map(({ name }) => name)).toEqual(["instance/web"]);
  });

  test("is replaced, after a plan with Terraform's actions", async () => {
    edit((text) => text.replaceAll(/\b10\.0\./g, "10.1.").replace("assets-", "assets-v2-"));
    const [ours] = await Promise.all([plan(), terraform("plan", "-out=plan")]);
    const words: Json = { "delete,create": "destroyed and created again", update: "updated in place" };
    const theirs = JSON.parse(await terraform("show", "-json", "plan")).resource_changes.flatMap(
      ({ type, name, change }: Json) =>
        change.actions[0] === "no-op"
          ? []
          : `# ${kindOf(type).kind}/${box.namespace}/${name} will be ${words[change.actions]}`,
    );
    expect(ours.match(/^# \S+ will be .*/gm)!.sort(), ours).toEqual(theirs.sort());

    // The plan names the tokens, so they go into the same change.
    for (const [, kind, token] of ours.matchAll(/^# (\w+)\/\S+ will be .*\n(?:# .*\n)*?# .*(ok-\w+)/gm))
      edit((text) => text.replace(new RegExp(`^kind: ${kind}\n.*\n.*\nspec:\n`, "m"), `$&  consent: ${token}\n`));
    const { renewed } = await compare(apply, () => terraform("apply", "plan"));
    expect(renewed).toEqual(["bucket/assets", "group/web", "instance/web", "subnet/a", "subnet/b", "vpc/net"]);
  });

  test("is deleted, though each object is deleted before those that refer to it", async () => {
    async function deleteInOrder(): Promise<void> {
      const objects = RESOURCES.map(({ type, name }) => ({ ...kindOf(type), metadata: { name } }));
      for (const object of objects) await box.api.delete(object);
      for (const object of objects) await eventually(async () => !(await box.api.exists(object)), { timeout: 300_000 });
    }
    expect((await compare(deleteInOrder, () => terraform("destroy", "-auto-approve"))).resources).toEqual([]);
    expect(bridge.output.stderr).not.toMatch(/Failed|Error|CorrectedEveryPass/);
  });
});
