import { describe, expect, test } from "vitest";
import { ApiError, isDenial, isNotFound, isTransient } from "../../../src/kube/api-error.ts";
import { explain, immutableFields } from "../../../src/kube/explain.ts";
import { objectPath } from "../../../src/kube/paths.ts";
import { createRedactor } from "../../../src/redact/redactor.ts";

const redactor = createRedactor();
const status = (code: number, fields: object) =>
  new ApiError(code, JSON.stringify({ kind: "Status", ...fields }), redactor);
const invalid = (field: string, message: string) =>
  status(422, {
    message: `Secret "login" is invalid: ${field}: ${message}`,
    details: { causes: [{ field, message }] },
  });

describe("a server's error", () => {
  test("means that an object is gone only when it names that object", () => {
    const notFound = (name?: string) => status(404, { reason: "NotFound", details: { name } });
    const errors = [notFound("web"), notFound("its-namespace"), notFound(), new ApiError(404, "404 page not found")];
    expect(errors.map((error) => isNotFound(error, "web"))).toEqual([true, false, false, false]);
  });

  test.for([
    'admission webhook "check.example.test" denied the request: no',
    `deployments.apps "web" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no`,
  ])("is a denial, and final, whatever its status: %s", (message) => {
    expect([isDenial(status(500, { message })), isTransient(status(500, { message }))]).toEqual([true, false]);
  });

  test("is not misjudged because of the user's text that it quotes", () => {
    const error = invalid(
      "data",
      'Invalid value: "admission webhook "x" denied the request, field is immutable": too odd',
    );
    expect([isDenial(error), immutableFields(error)]).toEqual([false, []]);
  });

  test("says to create a namespace that is missing", () => {
    const error = status(404, { reason: "NotFound", details: { name: "shop", kind: "namespaces" } });
    expect(explain(error).next).toBe("Create the namespace and run again.");
  });

  test("is shown without the object that a failed patch quotes", () => {
    const error = invalid("patch", 'Invalid value: "{\\"data\\":{\\"a\\":\\"b: c\\"}}": unknown field "x"');
    expect(explain(error).details).toEqual(['unknown field "x"']);
  });

  test("hides a value too short to recognise, when the object holds secrets", () => {
    const error = invalid("spec.pin", "Invalid value: 123: must be even");
    expect(explain(error, { holdsSecrets: true }).details).toEqual([
      "spec.pin: Invalid value: (sensitive): must be even",
    ]);
  });

  test("leaks no half of a secret when it is cut short", () => {
    redactor.add("straddles-the-cut-of-a-long-message");
    const { message } = explain(
      status(400, { message: `${"x".repeat(1485)}straddles-the-cut-of-a-long-message${"x".repeat(99)}` }),
    );
    expect(message).toMatch(/x\(sensitive\)x+\.\.\.$/);
  });
});

test("a name stays one step of a path", () => {
  const roles = { apiVersion: "rbac.authorization.k8s.io/v1", plural: "roles" };
  expect(objectPath(roles, { namespace: "shop", name: "a?b#c/d" })).toBe(
    "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/a%3Fb%23c%2Fd",
  );
});
