import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

// Each folder of src/ may import only the folders listed for it, all of which stand above it here.
const layers = {
  model: [],
  redact: ["model"],
  system: ["model", "redact"],
  tfplugin: ["model", "system"],
  merge: ["model", "redact"],
  readiness: ["model", "redact"],
  kube: ["model", "redact", "system"],
  sources: ["model", "redact", "system", "merge", "kube"],
  engine: ["model", "redact", "system", "merge", "readiness", "kube"],
  operator: ["model", "redact", "system", "readiness", "kube"],
  report: ["model", "redact", "system", "operator"],
  command: ["model", "redact", "system", "kube", "sources", "engine", "operator", "report"],
  // The front ends.
  cli: ["model", "redact", "system", "kube", "sources", "engine", "report", "command"],
  provider: ["model", "redact", "system", "tfplugin", "merge", "kube", "sources", "engine", "report", "command"],
  bridge: ["model", "redact", "system", "tfplugin", "readiness", "kube", "sources", "operator", "report", "command"],
  "cluster-api": ["model", "redact", "system", "readiness", "kube", "operator", "report", "command"],
};
const folders = Object.keys(layers);

const oneWayImports = Object.entries(layers).map(([folder, allowed]) => {
  const forbidden = folders.filter((other) => other !== folder && !allowed.includes(other));
  const message = `Imports go one way: ${folder} may use only ${allowed.join(", ") || "itself"}.`;
  return {
    files: [`src/${folder}/**`],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex: `^(\\.\\./)+(${forbidden.join("|")})/`, message }] }],
    },
  };
});

const packagesOnDemand = {
  selector: `ImportExpression[source.value=/^(?!\\.|node:)/]:not([id.properties.0.key.name="default"] > * > *)`,
  message: "In the split bundle, a package imported on demand may have only a default export. Import it from a file.",
};

export default defineConfig(
  { ignores: ["dist", ".cache"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { files: ["**/*.{js,cjs,mjs}"], rules: { "no-undef": "off", "@typescript-eslint/no-require-imports": "off" } },
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
      "no-console": "error",
      "no-restricted-syntax": ["error", packagesOnDemand],
    },
  },
  {
    files: ["src/**/*.ts"],
    ignores: ["src/report/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["stdout", "stderr"].map((property) => ({ object: "process", property, message: "Only report/ prints." })),
      ],
    },
  },
  oneWayImports,
);
