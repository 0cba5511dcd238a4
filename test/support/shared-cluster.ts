// The control plane that all cluster tests share. They keep apart by using namespaces and API groups of their own.
import { inject } from "vitest";
import { connect } from "./cluster.ts";

export const cluster = connect(inject("clusterFolder"));
export const { api, kubectl } = cluster;
