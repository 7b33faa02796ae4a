import { isDistinctive } from "../../common/secrets.ts";
import { isCredentialName, withoutScheme } from "../../graph/credential-names.ts";
import { isPlainObject, tasksIn } from "../../graph/nested-tasks.ts";
import { type GraphNode, reach } from "../../graph/node.ts";
import { Task } from "../../graph/task.ts";
import { locationsOf } from "../../planner/location-uses.ts";
import type { RunContext } from "../run-context.ts";
import { credentialsIn, declareSecret } from "./secrets.ts";

/** The most members of a value that are searched for credentials. */
const MOST_MEMBERS = 1000;

/** What a run knows of the tasks that have to do with credentials. */
export interface CredentialTasks {
  /** The nodes whose results a credential is made from. */
  sources: Set<GraphNode>;
  /** The nodes that have a secret in their result, or send one to a server that could repeat it. */
  holders: Set<GraphNode>;
}

/** The members of nested objects, nearest first, with their names. A list of several items is data, and is left out. */
export function membersOf(value: unknown, name = ""): [string, unknown][] {
  const fields: [string, unknown][] = [[name, value]];
  for (const [outer, member] of fields) {
    if (fields.length >= MOST_MEMBERS) break;
    if (Array.isArray(member) && member.length === 1) fields.push([outer, member[0]]);
    else if (isPlainObject(member)) fields.push(...Object.entries(member).slice(0, MOST_MEMBERS));
  }
  return fields;
}

/** What a task's options give as credentials: text, or other tasks. */
function credentialOptions({ options }: Task<unknown>): [string, unknown][] {
  const { source, target } = options as Record<string, unknown>;
  const sent = [options, source, target].filter(isPlainObject).flatMap((side) => {
    const { bearer, password, headers, searchParams, body } = side as Record<string, unknown>;
    return membersOf({ bearer, password, headers, searchParams, body });
  });
  return sent.filter(([name, value]) => value !== undefined && isCredentialName(name));
}

/** Whether another task takes this node's result as a password, a token or such a header. */
export const isCredential = ({ task, dependents }: GraphNode): boolean =>
  dependents.some((other) => credentialOptions(other.task).some(([, value]) => value === task));

export const isSecretParam = ({ task: { spec } }: GraphNode): boolean => spec.kind === "param" && spec.secret === true;

/** Whether one of the node's own needs is a secret param, or has a token. */
export const needsSecret = ({ needs }: GraphNode, { holders }: CredentialTasks): boolean =>
  needs.some((need) => isSecretParam(need) || holders.has(need));

/** Conceals the secrets that are known before any task runs, and finds the tasks that will make more. */
export function declareCredentials(
  nodes: readonly GraphNode[],
  { param, credentials }: Pick<RunContext, "param" | "credentials">,
): void {
  const given = (value: unknown): unknown =>
    value instanceof Task && value.spec.kind === "param" ? param(value) : value;
  const makers: GraphNode[] = [];
  for (const node of nodes) {
    if (isSecretParam(node)) declareSecret(param(node.task));
    const places = locationsOf(node.task).map(given);
    if (places.length === 0) continue;
    const options = credentialOptions(node.task).map(([, value]) => given(value));
    const texts = [...places.flatMap(credentialsIn), ...options].filter((value) => typeof value === "string");
    declareSecret(texts.map(withoutScheme).filter(isDistinctive));
    if (texts.length > 0 && places.some((place) => /^http/i.test(String(place)))) credentials.holders.add(node);
    const tasks = tasksIn(options);
    makers.push(...node.needs.filter(({ task }) => tasks.includes(task)));
  }
  for (const node of reach(makers, ({ needs }) => needs)) credentials.sources.add(node);
}
