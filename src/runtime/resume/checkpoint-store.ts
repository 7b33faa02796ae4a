import { readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { holdsSecret, isDistinctive, mayHoldSecret } from "../../common/secrets.ts";
import { thresholds } from "../../common/thresholds.ts";
import type { GraphNode } from "../../graph/node.ts";
import type { Pipeline } from "../../graph/pipeline.ts";
import { isEffect } from "../../graph/task.ts";
import { Staging } from "../../staging/staging.ts";
import type { StagedTable } from "../../staging/table.ts";
import { savedTable } from "../../staging/table-file.ts";
import {
  type Checkpoint,
  type CheckpointBasis,
  deleteCheckpoints,
  type KeptTable,
  saveCheckpoint,
} from "../../state/checkpoints.ts";
import { pipelineFolder } from "../../state/folder.ts";
import type { StateChange } from "../../state/incremental.ts";
import type { Store } from "../../state/store.ts";
import type { Result } from "../result.ts";
import type { RunContext, TaskCheckpoint } from "../run-context.ts";
import { canUnseal, rowTexts, saveSealed, secretsInTable, unsealTable } from "../secrets/sealed-table.ts";
import { sealedRecord, secretsToSeek, withholdsValue } from "../secrets/secret-checkpoints.ts";
import { decodeValue, encodeValue } from "./stored-value.ts";

/** A larger one is saved once the run has gone on for about ten times as long as saving takes, or when the run fails. */
const CELLS_PER_MILLISECOND = 2000;
/** An array is saved unless that would take longer than its task did. */
const [SMALL_VALUE, VALUES_PER_MILLISECOND] = [100_000, 2000];
/** A result of up to this many bytes is searched for each secret that becomes known later. */
const LONGEST_RECORD = 65_536;

const newStamp = (): string => Date.now().toString(36) + Math.random().toString(36).slice(2, 10);

function noteFile(record: Checkpoint, location: string, version: string): void {
  record.files ??= [];
  if (record.files.length < 10_000 && !record.files.some(([known]) => known === location))
    record.files.push([location, version]);
}

/** A run's checkpoints. Without a `store` they are only held in memory, for the changes that wait in them. */
export class CheckpointStore {
  readonly records: Map<string, Checkpoint>;
  /** Every result is saved, as a watcher's next run wants. */
  keepsAll = false;
  lateModules: Pipeline["lateModules"];
  readonly #run: RunContext;
  readonly #store: Store | undefined;
  readonly #saving = new Set<Promise<void>>();
  readonly #postponed = new Map<NodeJS.Timeout, () => void>();
  /** By file. */
  readonly #unsealed = new Map<string, StagedTable>();
  /** By task: the stored results that are one record or one text, and so may turn out to be a login. */
  readonly #erasable = new Map<string, Buffer>();

  constructor(run: RunContext, store?: Store, records = new Map<string, Checkpoint>()) {
    this.#run = run;
    this.#store = store;
    this.records = records;
  }

  get lasts(): boolean {
    return this.#store !== undefined;
  }

  path(file: string): string {
    return join(this.#store ? pipelineFolder(this.#run.pipeline) : this.#run.database.folder, file);
  }

  save(name: string, durable = false): void {
    const store = this.#store;
    const record = this.records.get(name);
    if (!store || !record) return;
    record.lateModules = { ...record.lateModules, ...this.lateModules?.() };
    const save = (): void => saveCheckpoint(store, this.#run.pipeline, name, sealedRecord(record));
    if (durable) store.transaction(save, true);
    else save();
  }

  /** Removes the stored results that hold a secret which was not known when they were saved. */
  erase(secret: string): void {
    for (const [name, bytes] of isDistinctive(secret) ? this.#erasable : []) {
      const record = this.records.get(name);
      if (!record || !holdsSecret(bytes, [secret])) continue;
      this.#erasable.delete(name);
      if (record.table) rmSync(this.path(record.table.file), { force: true });
      record.table = record.value = undefined;
      this.save(name);
      this.#store?.clearLog();
    }
  }

  /** Puts the secrets back in the stored tables, for a resume. */
  async unseal(): Promise<void> {
    const tables = [...this.records.values()].flatMap(({ table, progress }) =>
      [table ?? [], progress?.segments ?? []].flat(),
    );
    for (const { file, markers, ...outline } of tables) {
      if (!markers || !canUnseal(markers)) continue;
      const table = savedTable(outline, this.path(file));
      this.#unsealed.set(file, await unsealTable(new Staging(this.#run.database), table, markers));
    }
  }

  /** Forgets these tasks' records, and removes every file that no record owns. */
  forget(names: readonly string[]): void {
    const store = this.#store;
    for (const name of names) this.records.delete(name);
    if (!store) return;
    if (this.records.size === 0) deleteCheckpoints(store, this.#run.pipeline);
    else store.transaction(() => names.map((name) => deleteCheckpoints(store, this.#run.pipeline, name)));
    const stamps = new Set([...this.records.values()].map(({ stamp }) => stamp));
    for (const file of readdirSync(this.path("")))
      if (!stamps.has(file.split(".")[0]!)) rmSync(this.path(file), { recursive: true, force: true });
  }

  /** A task has started another, and so depends on what that one does. `called` is its record, once it has ended. */
  noteCall(name: string, called?: Checkpoint): void {
    const record = this.records.get(name);
    if (!record) return;
    record.startedTask = true;
    for (const file of called?.files ?? []) noteFile(record, ...file);
    if (record.startedEffect || !called?.commit?.accumulates) return;
    record.startedEffect = true;
    this.save(name, true);
  }

  rename(from: string, to: string): void {
    this.records.set(to, this.records.get(from)!);
    this.save(to, true);
    this.forget([from]);
  }

  /** Begins a task's record. What is left of it from the run being resumed becomes its checkpoint's `earlier`. */
  open(node: GraphNode, name: string, basis: CheckpointBasis): TaskCheckpoint {
    const earlier = this.records.get(name);
    const { stamp = newStamp(), commit, progress, rejects, pending } = earlier ?? {};
    const record: Checkpoint = {
      ...basis,
      stamp,
      began: earlier?.began ?? Date.now(),
      status: "started",
      startedTask: earlier?.startedTask,
      startedEffect: earlier?.startedEffect,
      commit,
      progress,
      rejects,
    };
    this.records.set(name, record);
    const path = (suffix: string): string => this.path(stamp + suffix);
    return {
      earlier: earlier && { commit, progress, rejects, pending },
      lasts: this.lasts,
      path: (suffix) => {
        // The folder of an unfinished read must be found again, so its record must be.
        if (suffix === ".resume") this.save(name);
        return path(suffix);
      },
      noteFile: (location, version) => noteFile(record, location, version),
      noteCommit: async (commit) => {
        if (!commit && !record.commit) return;
        // A resume must give the effects that have yet to commit the same rows as this one had.
        await Promise.all(this.#saving);
        record.commit = commit;
        this.save(name, commit?.receipt !== undefined || (commit?.accumulates && !commit.confirmed));
      },
      noteProgress: (progress, { count, bytes }) => {
        record.progress = progress;
        record.rejects = count > 0 ? { file: `${stamp}.rejects`, count, bytes } : undefined;
        this.save(name);
      },
      remember(change) {
        record.pending = [...(record.pending ?? []).filter(({ scope }) => scope !== change.scope), change];
      },
      keep: (table) => this.#keep(node, table, path(`.${newStamp()}.parquet`)),
      restore: (table) => this.#restore(table),
    };
  }

  async #keep(node: GraphNode, table: StagedTable, path: string, seals = true): Promise<KeptTable> {
    const secrets = seals ? secretsToSeek(this.#run.credentials, node, table.count, true) : [];
    return { ...(await saveSealed(new Staging(this.#run.database), table, secrets, path)), file: basename(path) };
  }

  #restore({ file, ...outline }: KeptTable): StagedTable {
    return this.#unsealed.get(file) ?? savedTable(outline, this.path(file));
  }

  /** Saves a table that could be made again, unless it holds a secret. */
  async #keepUnlessSecret(node: GraphNode, name: string, table: StagedTable): Promise<void> {
    const [record, staging] = [this.records.get(name)!, new Staging(this.#run.database)];
    const { credentials } = this.#run;
    if (credentials.sources.has(node)) return;
    if ((await secretsInTable(staging, table, secretsToSeek(credentials, node, table.count, false))).length > 0) return;
    const texts = table.count === 1 && rowTexts(table);
    const row = texts ? Buffer.from((await staging.texts(texts))[0]![0]!) : undefined;
    if (row && mayHoldSecret(row)) return;
    record.table = await this.#keep(node, table, this.path(`${record.stamp}.parquet`), false);
    if (row && row.length <= LONGEST_RECORD) this.#erasable.set(name, row);
  }

  /** Notes the rejects of a task that has ended. One that failed keeps the count that goes with its progress. */
  noteRejects(name: string, { count, bytes }: { count: number; bytes: number }, finished: boolean): void {
    const record = this.records.get(name)!;
    if (!finished && (record.progress || count === 0)) return;
    record.rejects = count > 0 ? { file: `${record.stamp}.rejects`, count, bytes } : undefined;
    if (!finished) this.save(name);
  }

  /** Records a task's result. It settles once all that must not be lost is on disk. */
  async finish(node: GraphNode, result: Result, milliseconds: number, name: string): Promise<void> {
    const { task } = node;
    const record = this.records.get(name)!;
    // An effect that is user code has happened by now, whether or not it said so first.
    if (task.options.effect && result.kind !== "skipped" && !result.written) record.commit = { accumulates: true };
    const vital = isEffect(task) || result.incremental === true || record.pending !== undefined;
    const done = (): void => {
      const status = result.kind === "skipped" ? "skipped" : "done";
      Object.assign(record, { status, incremental: result.incremental, progress: undefined });
      this.save(name);
    };
    if (!this.lasts) return done();
    if (result.kind === "value" && !result.secret) {
      const budget = vital || this.keepsAll ? undefined : SMALL_VALUE + milliseconds * VALUES_PER_MILLISECOND;
      const { value } = result;
      const bytes = encodeValue(value, budget);
      if (bytes && (isEffect(task) || !withholdsValue(this.#run.credentials, node, value, bytes))) record.value = bytes;
      const isRecord = !Array.isArray(value) || value.length === 1;
      if (bytes && !isEffect(task) && isRecord && bytes.length <= LONGEST_RECORD) this.#erasable.set(name, bytes);
      record.like = record.value && typeof result.value === "object" ? result.like : undefined;
    }
    if (result.kind !== "table") return done();

    const { table } = result;
    const cells = table.count * table.columns.length;
    const keep = async (): Promise<void> => {
      if (vital) record.table = await this.#keep(node, table, this.path(`${record.stamp}.parquet`));
      else await this.#keepUnlessSecret(node, name, table);
    };
    const keepAlongside = (): void => {
      // A checkpoint that cannot be written only means that its task runs again.
      const saving: Promise<void> = keep()
        .then(() => this.save(name))
        .catch(() => {})
        .finally(() => this.#saving.delete(saving));
      this.#saving.add(saving);
    };
    if (vital || cells <= thresholds.eagerCheckpointCells) await keep();
    else if (node.exported || this.keepsAll || node.dependents.length > 1) {
      const quicklyReadAgain = task.spec.kind === "read" && record.files && !node.exported && !this.keepsAll;
      if (!quicklyReadAgain) keepAlongside();
    } else if (task.spec.kind !== "read" || !record.files) {
      const timer: NodeJS.Timeout = setTimeout(
        () => this.#postponed.delete(timer) && keepAlongside(),
        cells / CELLS_PER_MILLISECOND,
      ).unref();
      this.#postponed.set(timer, keepAlongside);
    }
    done();
  }

  /** A finished task's result, if its record has it. */
  resultOf(name: string): Result | undefined {
    const { status, table, value, like, incremental } = this.records.get(name)!;
    if (status === "skipped") return { kind: "skipped" };
    if (table && canUnseal(table.markers)) return { kind: "table", table: this.#restore(table), incremental };
    return value && { kind: "value", value: decodeValue(value), like };
  }

  /** The changes to the incremental state that wait in a task's record. */
  pendingOf(name: string): StateChange[] {
    return (this.records.get(name)?.pending ?? []).map((change) =>
      "file" in change ? { ...change, value: readFileSync(this.path(change.file)) } : change,
    );
  }

  /** Waits for the tables being saved. After a failure, those that were put off are saved too. */
  async close(failed: boolean): Promise<void> {
    for (const [timer, keep] of this.#postponed) {
      clearTimeout(timer);
      if (failed) keep();
    }
    this.#postponed.clear();
    await Promise.all(this.#saving);
  }
}
