import { basename } from "node:path";
import { KirkeError } from "../common/error.ts";
import { secretsIn } from "./credentials.ts";
import { isPlainObject } from "./nested-tasks.ts";
import type { Pipeline } from "./pipeline.ts";
import { siteOf, Task } from "./task.ts";

/** The exported tasks under each name that they have. A record or an array gives `name.key`. */
export function exportedTasks(exports: Pipeline["exports"]): Map<string, Task<unknown>> {
  const found = new Map<string, Task<unknown>>();
  const visit = (name: string, value: unknown, path: readonly unknown[]): void => {
    if (value instanceof Task) found.set(name || (value.options.id ?? "default"), value);
    else if (path.length < 8 && !path.includes(value) && isCollection(value)) {
      for (const [key, member] of Object.entries(value as object)) {
        if (typeof member === "object") visit(name ? `${name}.${key}` : key, member, [...path, value]);
      }
    }
  };
  for (const [name, value] of Object.entries(exports)) if (name !== "default") visit(name, value, []);
  visit(Array.isArray(exports.default) ? "default" : "", exports.default, []);
  return found;
}

const isCollection = (value: unknown): boolean =>
  Array.isArray(value) || isPlainObject(value) || Object.prototype.toString.call(value) === "[object Module]";

/** A file's name less its extensions, or a URL's last segment. */
export function stemOf(location: string): string {
  // Only in a well-formed URL is a password sure to be cut off below.
  const strays = (secret: string): boolean =>
    !location.includes("://") || (secret.includes("/") && location.includes(`${secret}@`));
  if (secretsIn(location).some(strays)) return "";
  const path = location
    .replace(/[?#].*/s, "")
    .replace(/^[a-z:]+:\/\/[^/]*@?[^/]*(?=\/|$)/i, (start) => (/^file:/i.test(start) ? start : ""));
  return path.includes("@") && location.includes("://") ? "" : basename(path).replace(/(?<=.)(\.\w+)?(\.gz)?$/i, "");
}

function describedName({ spec, options }: Task<unknown>): string {
  const { table } = options as { table?: unknown };
  const location = "location" in spec ? spec.location : "to" in spec && spec.kind === "copy" ? spec.to : undefined;
  const subject = (typeof table === "string" ? table : typeof location === "string" ? stemOf(location) : "")
    .replace(/[^\p{L}\d_]+/gu, "_")
    .replace(/^_|_$/g, "");
  if (spec.kind === "param") return spec.env?.toLowerCase() ?? "param";
  if (spec.kind === "read") return subject || "read";
  if ("run" in spec)
    return spec.run.name && spec.run.name !== "run" ? spec.run.name : spec.kind === "run" ? "task" : spec.kind;
  return subject ? `${spec.kind}_${subject}` : spec.kind;
}

/** One line that runs twice, or one function with a version, is a reusable piece of graph. Its tasks are numbered. */
function isReused(first: Task<unknown>, { spec, options, frames }: Task<unknown>): boolean {
  if (JSON.stringify(first.frames[0]) === JSON.stringify(frames[0])) return true;
  return options.version !== undefined && "run" in first.spec && "run" in spec && `${first.spec.run}` === `${spec.run}`;
}

/** Hands out the names of a pipeline's tasks. They depend on the whole pipeline, never on the part that runs. */
export class Names {
  readonly problems: KirkeError[] = [];
  readonly #names = new Map<Task<unknown>, string>();
  readonly #owners = new Map<string, Task<unknown>>();
  readonly #nextSuffix = new Map<string, number>();
  readonly #lines = new Map<string, string[]>();
  readonly #innerLinks: Set<unknown>;
  readonly #sources: Pipeline["sources"];

  constructor(exported: ReadonlyMap<string, Task<unknown>>, tasks: Task<unknown>[], sources: Pipeline["sources"]) {
    this.#sources = sources;
    this.#innerLinks = new Set(tasks.map((task) => this.#chainedTo(task)));
    for (const [name, task] of exported) {
      this.#owners.set(name, task);
      // A task that is exported both alone and inside a record goes by its own name.
      const earlier = this.#names.get(task);
      if (earlier === undefined || (earlier.includes(".") && !name.includes("."))) this.#names.set(task, name);
    }
    for (const task of tasks)
      if (task.options.id !== undefined && !this.#names.has(task)) this.#claimId(task, String(task.options.id));
  }

  #claimId(task: Task<unknown>, id: string): void {
    const owner = this.#owners.get(id);
    if (owner && !(owner.options.id === id && isReused(owner, task))) {
      const hint = "Give one of them another `id`.";
      this.problems.push(new KirkeError("usage", `two tasks are named "${id}"`, { hint, site: siteOf(task) }));
    }
    this.#assign(task, id);
  }

  #assign(task: Task<unknown>, base: string): string {
    let name = base;
    let suffix = this.#nextSuffix.get(base) ?? 2;
    while (this.#owners.has(name)) name = `${base}_${suffix++}`;
    this.#nextSuffix.set(base, suffix);
    this.#owners.set(name, task);
    this.#names.set(task, name);
    return name;
  }

  /** The code on the line of a task's definition, up to the call that made it. */
  #lead({ frames: [frame] }: Task<unknown>): string {
    const code = frame && this.#sources?.[frame.file]?.code;
    if (!frame || !code) return "";
    if (!this.#lines.has(frame.file)) this.#lines.set(frame.file, code.split("\n"));
    return this.#lines.get(frame.file)![frame.line - 1]?.slice(0, (frame.column ?? 1) - 1) ?? "";
  }

  /** The task that this one is chained to, as in `defineTask(…).pipe(…)`. */
  #chainedTo(task: Task<unknown>): Task<unknown> | undefined {
    const { spec } = task;
    return spec.kind === "pipe" && /[)`]\.$/.test(this.#lead(task)) ? (spec.input as Task<unknown>) : undefined;
  }

  /** The variable that a task is assigned to. In a chain, that is the last link's. */
  #variable(task: Task<unknown>): string | undefined {
    if (this.#innerLinks.has(task)) return undefined;
    let first = task;
    for (let link = this.#chainedTo(task); link; link = this.#chainedTo(link)) first = link;
    return /\b(?:const|let|var) ([\p{L}\d_$]+) = [\w$.]*$/u.exec(this.#lead(first))?.[1];
  }

  of(task: Task<unknown>): string {
    return this.#names.get(task) ?? this.#assign(task, task.options.id ?? this.#variable(task) ?? describedName(task));
  }
}
