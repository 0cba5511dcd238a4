import { generateKeyPairSync } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf } from "./process.ts";
import { program } from "./programs.ts";

/** All in PEM form. The server certificate is good for 127.0.0.1, `localhost` and `kubernetes`. */
export interface Certificates {
  ca: string;
  serverCert: string;
  serverKey: string;
  adminCert: string;
  adminKey: string;
}

/** Writes {ca,server,admin}.{crt,key} and service-accounts.key into the folder. */
export async function writeCertificates(folder: string): Promise<Certificates> {
  const openssl = await program("openssl");
  const issue = (name: string, subject: string, ...args: string[]): Promise<string> => {
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30".split(" ");
    const files = ["-keyout", `${name}.key`, "-out", `${name}.crt`];
    return outputOf(openssl, [...request, "-subj", subject, ...files, ...args], { cwd: folder });
  };
  const signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"];
  const names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:kubernetes"];
  await issue("ca", "/CN=test-ca");
  await issue("server", "/CN=kube-apiserver", ...signed, ...names);
  await issue("admin", "/O=system:masters/CN=admin", ...signed);

  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFileSync(join(folder, "service-accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));

  const read = (file: string): string => readFileSync(join(folder, file), "utf8");
  return {
    ca: read("ca.crt"),
    serverCert: read("server.crt"),
    serverKey: read("server.key"),
    adminCert: read("admin.crt"),
    adminKey: read("admin.key"),
  };
}
