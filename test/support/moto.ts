// moto, which plays AWS on loopback, and the real aws provider. They run only where nothing else can be reached.
import { devNull, networkInterfaces } from "node:os";
import { join } from "node:path";
import type { Json } from "./api.ts";
import { onCleanup } from "./cleanup.ts";
import { install } from "./conda.ts";
import { eventually } from "./eventually.ts";
import { freePorts } from "./loopback.ts";
import { launch, outputOf } from "./process.ts";

export type Moto = Awaited<ReturnType<typeof startMoto>>;
/** A service, one of boto3's operations, and its parameters. */
export type AwsCall = [service: string, operation: string, parameters?: Json];

/** Makes each call in the account, and prints the answers. */
const CLIENT = `import boto3, json, sys
account, calls = json.load(sys.stdin)
login = boto3.client("sts").assume_role(RoleArn=f"arn:aws:iam::{account}:role/test", RoleSessionName="test")["Credentials"]
session = boto3.Session(login["AccessKeyId"], login["SecretAccessKey"], login["SessionToken"])
clients = {name: session.client(name) for name in {call[0] for call in calls}}
json.dump([getattr(clients[name], operation)(**dict(*rest)) for name, operation, *rest in calls], sys.stdout, default=str)`;

/** The prefix of moto, and the folder for `terraform init -plugin-dir=`. */
export async function installAws(): Promise<{ moto: string; plugins: string }> {
  const moto = await install(
    { package: "moto", version: "5.1.22", extras: ["flask", "flask-cors"] },
    "moto is missing.",
  );
  const provider = await install(
    { package: "terraform-provider-aws", version: "6.46.0" },
    "The aws provider is missing.",
  );
  return { moto, plugins: join(provider, "plugins") };
}

export async function startMoto() {
  if (
    Object.values(networkInterfaces())
      .flat()
      .some((address) => !address?.internal)
  )
    throw new Error("The aws provider may run only in a network namespace with loopback alone. Use npm run test:aws.");
  const { moto, plugins } = await installAws();
  const [port] = await freePorts(1);
  const env = {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
    // S3 Control puts the account in front of the host's name, which then resolves only by way of a proxy.
    HTTP_PROXY: `http://127.0.0.1:${port}`,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_ACCESS_KEY_ID: "made-up-key",
    AWS_SECRET_ACCESS_KEY: "made-up-secret",
    AWS_DEFAULT_REGION: "us-east-1",
  };
  const server = launch(join(moto, "bin/moto_server"), ["-H", "127.0.0.1", "-p", String(port)], {
    env,
    timeout: 3_600_000,
  });
  onCleanup(() => (server.child.kill("SIGKILL"), server.done));
  await eventually(async () => (await fetch(`${env.AWS_ENDPOINT_URL}/moto-api/`)).ok);
  return {
    /** What the provider needs to find this moto, and nothing else. */
    env,
    plugins,
    /** The provider's arguments for one account. */
    config: (account: string) => ({
      region: "us-east-1",
      skip_metadata_api_check: "true",
      s3_use_path_style: true,
      assume_role: [{ role_arn: `arn:aws:iam::${account}:role/test` }],
    }),
    call: async (account: string, ...calls: AwsCall[]): Promise<Json[]> =>
      JSON.parse(
        await outputOf(join(moto, "bin/python"), ["-c", CLIENT], { env, stdin: JSON.stringify([account, calls]) }),
      ),
  };
}
