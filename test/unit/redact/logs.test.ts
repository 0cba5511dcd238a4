import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { createRedactor } from "../../../src/redact/redactor.ts";

function knowing(file: string) {
  const redactor = createRedactor();
  redactor.add(file);
  redactor.addKey("settings", file);
  return redactor;
}

const files: Record<string, (password: string) => string> = {
  YAML: (password) => `db:\n  user: shop\n  password: ${password} # rotated monthly\n`,
  "YAML with any key": (password) => `users:\n  shop: ${password}\n`,
  "a YAML list": (password) => `logins:\n  - ${password}\n`,
  JSON: (password) => JSON.stringify({ db: { user: "shop", login: password } }),
  TOML: (password) => `[db]\r\nlogin = "${password}"\r\n`,
  ".env": (password) => `export LOGIN='${password}'\nMODE=live\n`,
  ".properties": (password) => `db.user=shop\ndb.login=${password}\n`,
  XML: (password) => `<db><user>shop</user><login>${password}</login></db>`,
  ".pgpass": (password) => `db:5432:shop:shop:${password}\n`,
  ".netrc": (password) => `machine db login shop password ${password}\n`,
  "redis.conf": (password) => `port 6379\nrequirepass ${password}\n`,
  "a connection string": (password) => `Server=db;Pwd=${password};Encrypt=true`,
  "a JDBC URL": (password) => `jdbc:postgresql://db/shop?user=shop&password=${password}&ssl=true`,
  "a Go DSN": (password) => `shop:${password}@tcp(db:3306)/shop`,
};

describe("a log", () => {
  it.each(Object.keys(files))("loses a password that a Secret holds in %s", (format) => {
    const check = (password: string) =>
      void expect(knowing(files[format](password)).redactLog(`shop: login with ${password} refused`)).toBe(
        "shop: login with (sensitive) refused",
      );
    fc.assert(fc.property(fc.stringMatching(/^[A-Z][\w!$%*+./^-]{7,30}$/), check), { seed: 1, numRuns: 25 });
  });

  it.each([
    ["password: k9x2", "k9x2"],
    ["login: two words; and more\nport: 1", "two words; and more"],
    [JSON.stringify({ login: 'a "quoted" \\ one' }), 'a "quoted" \\ one'],
  ])("loses the short or odd password in %j", (file, password) => {
    expect(knowing(file).redactLog(`tried ${password}!`)).toBe("tried (sensitive)!");
  });

  it("keeps a file's keys, its comments' words and its ordinary values", () => {
    const redactor = knowing('# the connection settings\n{\n"database": "postgres",\nretries: 3,\nuse_token: true\n}');
    const log = "connection to database postgres failed after 3 retries: true";
    expect(redactor.redactLog(log)).toBe(log);
  });

  it("loses a service account token, which no Secret holds", () => {
    const part = (claims: object) => Buffer.from(JSON.stringify(claims)).toString("base64url");
    const token = `${part({ alg: "RS256" })}.${part({ sub: "system:serviceaccount:shop:web" })}.c2ln-bmF0_dXJl`;
    expect(createRedactor().redactLog(`> Authorization: Bearer ${token}\n?t=%20${token}&a=1`)).toBe(
      "> Authorization: Bearer (sensitive)\n?t=%20(sensitive)&a=1",
    );
  });

  it.each(["al", "bob", "shop"])("loses a password in the Basic Authorization header of user %s", (user) => {
    const header = (password: string) => `Authorization: Basic ${btoa(`${user}:${password}`)} from /usr/local/bin/app`;
    for (const secret of ["New-pa55/w0rd+x", "login: New-pa55/w0rd+x\nport: 1"]) {
      const { redactLog } = knowing(secret);
      expect(redactLog(header("New-pa55/w0rd+x"))).toBe("Authorization: Basic (sensitive) from /usr/local/bin/app");
      expect(redactLog(header("no secret"))).toBe(header("no secret"));
    }
  });

  it("is the only text that loses the values within a file", () => {
    expect(knowing("host: db.example.test\nport: 1").redact("db.example.test")).toBe("db.example.test");
  });
});
