import { stringifyJson } from "../common/json.ts";
import { isDatabase } from "../connectors/location.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import { replaceTasks } from "../graph/nested-tasks.ts";
import type { GraphNode } from "../graph/node.ts";
import { isEffect, type Task } from "../graph/task.ts";
import type { Params, Uses } from "./location-uses.ts";
import type { Order } from "./order.ts";
import { accessesOf, type LocationAccess, sameDatabase } from "./races.ts";

/** The same for the reads that one session can serve. Undefined for any task but a read of a database. */
function sessionOf(
  { task: { spec, options }, needs }: GraphNode,
  params: Params,
  read?: LocationAccess,
): string | undefined {
  const { table, query, username, password, tls, encoding, rowSecurity } = options as CopyOptions;
  if (spec.kind !== "read" || !(read ? isDatabase(read.location) : (table ?? query))) return undefined;
  const known = (task: Task<unknown>): unknown =>
    params.has(task) ? params.get(task) : { task: needs.find((need) => need.task === task)!.name };
  const session = [read?.location.address ?? spec.location, username, password, tls, encoding, rowSecurity];
  return stringifyJson(replaceTasks(session, known));
}

/**
 * Groups the reads that see one snapshot. They are read in one session, so each is made to wait for all that the others
 * do. Reads stay apart if one waits for the other, or if only one waits for a task that may change their database.
 */
export function groupSnapshots(uses: Uses, params: Params, order: Order): Map<GraphNode, GraphNode[]> {
  const candidates = new Map<string, GraphNode[][]>();
  const groups = new Map<GraphNode, GraphNode[]>();
  for (const node of uses.keys()) {
    const [read] = accessesOf(node, uses);
    const session = sessionOf(node, params, read);
    if (session === undefined) continue;
    const mayChange = (other: GraphNode): boolean => {
      if (!isEffect(other.task)) return false;
      const write = accessesOf(other, uses).at(-1);
      return !write || !read || sameDatabase(write, read);
    };
    const earlier = order.upTo(node);
    const key = stringifyJson([session, [...earlier].flatMap((other) => (mayChange(other) ? other.name : [])).sort()]);
    if (!candidates.has(key)) candidates.set(key, []);
    // The members of a group wait for the same tasks, so its first stands for all.
    const group = candidates
      .get(key)!
      .find((members) => !members.some((member) => earlier.has(member)) && !order.upTo(members[0]!).has(node));
    if (!group) {
      candidates.get(key)!.push([node]);
      continue;
    }
    const [theirs, own] = [group[0]!, node].map((member) =>
      order.ahead(member).filter(({ task }) => task.spec.kind !== "param"),
    );
    const why = "a read of the same snapshot waits for it";
    for (const first of theirs!) order.add(first, node, why);
    for (const first of own!) for (const member of group) order.add(first, member, why);
    group.push(node);
    groups.set(group[0]!, group).set(node, group);
  }
  return groups;
}
