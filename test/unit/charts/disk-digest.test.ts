import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { digestOnDisk } from "../../../src/sources/charts/disk-digest.ts";

/** Whether a new file changes the digest of a chart in Terraform's own folder. */
function counts(name: string, content = "new"): boolean {
  const cwd = mkdtempSync(join(tmpdir(), "tfk8s-chart-digest-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const write = (path: string, text: string) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  };
  write("Chart.yaml", "name: a");
  write("templates/a.yaml", '{{ .Files.Get "plan.yaml" }}');
  write("templates/b.yaml", '{{ .Files.Get "config/plan.txt" }} {{ .Files.Glob "app-*.tfvars" }} {{ get . "plan" }}');
  write("values.yaml", 'file: read.log # a comment\nlog: "/var/log/apply.log"\n# See main.tf\n');
  write(".helmignore", "\uFEFF# a.txt\r\n*.bak\n!kept.bak\nout/\n/top.txt\ndocs/*.m?\nv[0-9]\n\\[a+\n[z-a]\n");
  const before = digestOnDisk(".", cwd);
  write(name, content);
  return digestOnDisk(".", cwd) !== before;
}

test.each([
  "config/app.conf",
  "app.conf",
  ".env",
  "requirements.yaml",
  "charts/b/config/.hidden",
  "config/main.tf",
  "plan.yaml",
  "read.log",
  "app-a.tfvars",
  "kept.bak",
  "out",
  "config/top.txt",
  "docs/deep/a.md",
  "a.txt",
  "abak",
])("a chart's digest covers %s, which Helm loads", (name) => expect(counts(name)).toBe(true));

test.each<[string, string?]>([
  ["main.tf"],
  ["prod.auto.tfvars.json"],
  ["terraform.tfstate.backup"],
  [".terraform.tfstate.lock.info"],
  ["terraform.tfstate.d/prod/terraform.tfstate"],
  [".terraform/terraform.tfstate"],
  ["files/.terragrunt-module-manifest"],
  [".git/index"],
  ["apply.log"],
  ["plan.txt"],
  ["saved/any-name", "PK\x03\x04 tfplan"],
  ["plan", "PK\x03\x04 tfplan"],
  ["review.json", '{"format_version":"1.2","terraform_version":"1.15.5"}'],
  ["sealed", '{"meta":{"key_provider.pbkdf2.a":"e30="},"encrypted_data":""}'],
  ["templates/.a.yaml.swp"],
  ["config/a.bak"],
  ["config/out/a"],
  ["top.txt"],
  ["docs/a.md"],
  ["v1"],
  ["[a+"],
])("a chart's digest leaves out %s, which is Terraform's or ignored", (name, content) =>
  expect(counts(name, content)).toBe(false),
);
