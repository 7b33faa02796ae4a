import { shortList } from "../../../common/wording.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Extra } from "../schema/model.ts";
import type { TableWrite } from "../write/table-write.ts";

/** The most names in one notice. */
const LISTED = 20;

/** Lists the objects outside tables that the target did not get, by their kind. */
export function noticeObjects(io: ConnectorContext, objects: readonly Extra[]): void {
  const kindOf = ({ what }: Extra): string => /^(materialized |foreign |unlogged |virtual )?\S+/.exec(what)![0];
  for (const [kind, group] of Map.groupBy(objects, kindOf)) {
    const names = [...new Set(group.map(({ what }) => what.slice(kind.length + 1)))];
    io.notice(`not carried: ${kind}${names.length > 1 ? "s" : ""} ${shortList(names, LISTED)}`);
  }
}

/** Lists what the source's tables have and the new ones have not. */
export function noticeLost(io: ConnectorContext, writes: readonly TableWrite[]): void {
  const losses = writes.flatMap(({ target, lost }) => lost.map((what) => ({ what, target })));
  for (const [what, group] of Map.groupBy(losses, ({ what }) => what)) {
    const tables = [...new Set(group.map(({ target }) => `"${target.name}"`))];
    io.notice(`not carried: ${what}, of ${shortList(tables, LISTED)}`);
  }
}
