import { matchesGlob } from "node:path";
import { KirkeError } from "../common/error.ts";
import type { LocationUse } from "../connectors/applicable-options.ts";
import { isDatabase, isLocal, type Location } from "../connectors/location.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import { before, type GraphNode, reach } from "../graph/node.ts";
import { siteOf } from "../graph/task.ts";
import type { Uses } from "./location-uses.ts";
import { Order } from "./order.ts";

/** The part of a location that a task reads or changes. */
export interface LocationAccess {
  node: GraphNode;
  writes: boolean;
  location: Location;
  /** The same for most spellings of the location. */
  place: string;
  port: string;
  /** Its tables or sheets, in lower case. Undefined means all of them. */
  parts?: string[];
  /** The tables that a copy of a whole database leaves out. */
  except: string[];
}

const NAME = String.raw`(?:"[^"]+"|\x60[^\x60]+\x60|\[[^\]]+\]|[\p{L}_][\p{L}\d_$]*)`;
const TABLE = new RegExp(
  String.raw`\b(?:(?:from|join|only|into|update|table|truncate|view|if not exists|if exists)\b[\s(]*)+(${NAME}(?:\.${NAME})*)`,
  "giu",
);

/** The names that stand where SQL has a table. A name too many only makes Kirke ask for an `after`. */
function tablesIn(sql: string): string[] {
  const text = sql
    .replace(/'[^']*'|--.*|\/\*[\s\S]*?\*\//g, " ")
    .replace(/\b(from|truncate)\b[^;]*/gi, (rest) => rest.replaceAll(",", " from "));
  return [...text.matchAll(TABLE)].flatMap(([, name]) =>
    /^select$/i.test(name!) ? [] : name!.replace(/["`[\]]/g, ""),
  );
}

function partsOf({ spec, options: own }: GraphNode["task"], { location, use, options }: LocationUse): unknown[] {
  if (!isDatabase(location)) return [options.sheet];
  if (spec.kind === "execute")
    return [spec.statements].flat().flatMap((sql) => (typeof sql === "string" ? tablesIn(sql) : [undefined]));
  if (use === "read" && options.query !== undefined) return tablesIn(options.query);
  if (options.table !== undefined) return [options.table];
  if (spec.kind !== "write") return [...((own as CopyOptions).include ?? [undefined])];
  const { input } = spec as { input: GraphNode["task"] };
  return isPlainObject(input) ? Object.keys(input) : [(input?.options as CopyOptions | undefined)?.table];
}

function accessOf(node: GraphNode, use: LocationUse): LocationAccess {
  const { location } = use;
  const url = isDatabase(location) && !isLocal(location) ? URL.parse(location.label) : null;
  const host = url?.hostname.replace(/^(127\.0\.0\.1|\[::1\])$/, "localhost");
  const parts = partsOf(node.task, use);
  return {
    node,
    writes: use.use !== "read",
    location,
    place: url ? `${location.kind} ${host}${url.pathname}` : isLocal(location) ? location.address : location.label,
    port: url?.port ?? "",
    parts: parts.every((part) => typeof part === "string") ? parts.map((part) => part.toLowerCase()) : undefined,
    except: Object.entries((node.task.options as CopyOptions).tables ?? {}).flatMap(([name, copied]) =>
      copied === false ? name.toLowerCase() : [],
    ),
  };
}

export const accessesOf = (node: GraphNode, uses: Uses): LocationAccess[] =>
  uses.get(node)?.map((use) => accessOf(node, use)) ?? [];

/** A port that is not given may be any. */
export const sameDatabase = (a: LocationAccess, b: LocationAccess): boolean =>
  a.place === b.place && (a.port === b.port || !a.port || !b.port);

const holds = (outer: string, path: string): boolean =>
  path.startsWith(outer) && (outer.endsWith("/") || (path[outer.length] ?? "/") === "/");

/** Whether a write can change what a read gives. A table that has no schema in its name may be in any. */
export function changes(write: LocationAccess, read: LocationAccess): boolean {
  const [path, pattern] = [write.place, read.place];
  const reaches = isDatabase(read.location)
    ? sameDatabase(write, read)
    : holds(pattern, path) || holds(path, pattern) || (/[*?[{]/.test(pattern) && matchesGlob(path, pattern));
  const same = (a: string, b: string): boolean => a === b || a.endsWith(`.${b}`) || b.endsWith(`.${a}`);
  const has = ({ parts, except }: LocationAccess, part: string): boolean =>
    parts ? parts.some((own) => same(own, part)) : !except.includes(part);
  return reaches && ((write.parts ?? read.parts)?.some((part) => has(write, part) && has(read, part)) ?? true);
}

/** Whether a read gives what the last write left. That of a topic, a web server or standard input does not. */
const isStored = ({ location }: LocationAccess): boolean =>
  location.descriptor.capabilities.atomic === true && location.address !== "-";

/** The error for a read and a write that race, if these two do. */
function raceOf(write: LocationAccess, read: LocationAccess, order: Order): KirkeError | undefined {
  if (!changes(write, read) || !isStored(read) || order.separates(write.node, read.node)) return undefined;
  const [reader, writer] = [read.node.name, write.node.name];
  return new KirkeError("usage", `it reads from ${read.location.label} what ${writer} writes, in no set order`, {
    hint: `To read the new rows, give ${reader} \`after: [${writer}]\`. To read the old ones, give ${writer} \`after: [${reader}]\`.`,
    task: reader,
    site: siteOf(read.node.task),
  });
}

/**
 * Finds the reads that race with a write. Where a schedule or a watcher runs one without the other, an `after` would
 * tie them together, so the write goes first whenever both run. Any other race is an error, since either order may be
 * the one that is meant.
 */
export function orderRaces(uses: Uses, order = new Order()): KirkeError[] {
  const nodes = [...uses.keys()];
  const accesses = nodes.flatMap((node) => accessesOf(node, uses));
  let ticks: Set<GraphNode>[] | undefined;
  const runApart = (a: GraphNode, b: GraphNode): boolean => {
    ticks ??= nodes
      .filter(({ task: { options } }) => options.every !== undefined || (options as CopyOptions).watch)
      .map((node) => reach([node], ({ dependents }) => dependents))
      .map((started) => reach(started, before));
    return ticks.some((tick) => tick.has(a) !== tick.has(b));
  };
  const writes = accesses.filter(({ writes }) => writes);
  const problems: KirkeError[] = [];
  for (const read of accesses.filter(({ writes }) => !writes)) {
    for (const write of writes) {
      const race = raceOf(write, read, order);
      if (race && runApart(write.node, read.node)) order.add(write.node, read.node, "it writes what this reads");
      else if (race) problems.push(race);
    }
  }
  return problems;
}

/** Gives a check for each use of a location during a run, which throws if a computed location turns out to race. */
export function raceGuard(uses: Uses): (task: string, use: LocationUse) => void {
  const nodes = new Map([...uses.keys()].map((node) => [node.name, node]));
  const seen: LocationAccess[] = [];
  return (task, use) => {
    const node = nodes.get(task);
    // What a function reads through `ctx.read` is its own affair.
    if (!node || "run" in node.task.spec) return;
    const access = accessOf(node, use);
    for (const other of seen) {
      if (other.writes === access.writes || (uses.get(node) && uses.get(other.node))) continue;
      const race = access.writes ? raceOf(access, other, new Order()) : raceOf(other, access, new Order());
      if (race) throw race;
    }
    seen.push(access);
  };
}
