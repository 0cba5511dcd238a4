import { expect, test } from "vitest";
import { providerOfPattern, typesMatching } from "../../../src/bridge/patterns.ts";

const TYPES = ["aws_vpc", "aws_s3_object", "aws_s3_bucket", "aws_s3_bucket_policy", "aws_s3tables_table"];

test.each([
  ["aws_s3_*", ["aws_s3_bucket", "aws_s3_bucket_policy", "aws_s3_object"]],
  ["aws_s3_bucket*", ["aws_s3_bucket", "aws_s3_bucket_policy"]],
  ["aws_*_policy", ["aws_s3_bucket_policy"]],
  ["aws_*table*table", ["aws_s3tables_table"]],
])("%s selects its types, in order", (pattern, types) => {
  expect(typesMatching(pattern, TYPES)).toEqual(types);
});

test("a pattern that selects nothing is refused", () => {
  expect(() => typesMatching("aws_vpc*vpc", TYPES)).toThrow("No resource type of the provider matches aws_vpc*vpc.");
});

test.each(["*", "aws*", "*_bucket", "aws_s3_.*"])("%s is refused as a pattern", (pattern) => {
  expect(() => providerOfPattern(pattern)).toThrow("is not a pattern of resource types");
});
