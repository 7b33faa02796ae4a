import { parseLocation } from "../../connectors/parse-location.ts";
import type { GraphNode } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import type { Job } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { type Catalog, identityOf, isToken, slotsOf } from "../catalog.ts";
import type { FunctionReader } from "../function-traits.ts";
import type { ArtifactStore } from "../transport/artifact-store.ts";
import type { Input } from "../transport/protocol.ts";

function hasCredentials(value: unknown): boolean {
  try {
    return parseLocation(value).secrets.length > 0;
  } catch {
    return false;
  }
}

/** The tasks that a worker must have to make these inputs. */
export const tasksBehind = (inputs: readonly Input[]): string[] =>
  inputs.flatMap((input) => (input.kind === "remade" ? [input.task, ...tasksBehind(input.inputs)] : []));

/** Says how a worker gets each of a task's inputs: from the store, from its own params, or by making it. */
export class Shipping {
  /** The inputs that each task of this run had. */
  readonly inputs = new Map<GraphNode, Job["results"]>();
  /** The tasks whose results a worker found to be secret, or not data. */
  readonly withheld = new Set<GraphNode>();
  readonly #catalog: Catalog;
  readonly #artifacts: ArtifactStore;
  readonly #reader: FunctionReader;

  constructor(catalog: Catalog, artifacts: ArtifactStore, reader: FunctionReader) {
    this.#reader = reader;
    this.#catalog = catalog;
    this.#artifacts = artifacts;
  }

  /** Whether a result is one that must not leave this process, though it may look like plain data. */
  async isPrivate(from: GraphNode | undefined, result: Result): Promise<boolean> {
    if (result.kind === "table") return this.#artifacts.holdsSecret(result.table);
    if (!from || result.kind !== "value") return false;
    if (from.task.spec.kind === "param") return hasCredentials(result.value);
    return this.withheld.has(from) || isToken(from, result.value);
  }

  async #input(slot: number, from: GraphNode | undefined, result: Result): Promise<Input | undefined> {
    const isParam = from?.task.spec.kind === "param";
    const packed = (await this.isPrivate(from, result)) ? undefined : await this.#artifacts.pack(result, isParam);
    if (packed) return { slot, ...packed };
    if (!from || result.kind !== "value") return undefined;
    if (isParam) return { slot, kind: "param", identity: identityOf(from.task, result.value) };
    const results = this.inputs.get(from);
    const repeatable =
      "run" in from.task.spec &&
      !isEffect(from.task) &&
      !this.#reader.startsTasks(from.task) &&
      !this.#reader.sharedVariable(from.task);
    const inputs = results && repeatable && (await this.ship(from, results));
    return inputs ? { slot, kind: "remade", task: this.#catalog.get(from)!, inputs } : undefined;
  }

  /** Undefined if there is an input that no worker can get. */
  async ship(node: GraphNode, results: Job["results"]): Promise<Input[] | undefined> {
    const slots = slotsOf(node);
    const inputs = await Promise.all(
      [...results]
        .filter(([key]) => key !== node.task)
        .map(([key, result]) => {
          const slot = slots.indexOf(key);
          return slot < 0 ? undefined : this.#input(slot, node.needs[slot], result);
        }),
    );
    return inputs.every((input) => input !== undefined) ? inputs : undefined;
  }
}
