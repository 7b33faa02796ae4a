import type { ErrorReport } from "../../common/error.ts";
import type { RunEvent } from "../../runtime/events.ts";
import { formatClock } from "../figures.ts";
import { shortPath } from "../paths.ts";
import { retryMessage } from "../plain-lines.ts";
import { RunState } from "../run-state.ts";
import type { Schedule } from "../view.ts";
import { clipped, visible, visibleLines } from "../visible.ts";
import type { Sample, ToWorker } from "./protocol.ts";
import { RecentLines } from "./recent-lines.ts";

/** The latest run of one pipeline. */
export interface BoardRun {
  id: number;
  title: string;
  state: RunState;
  logs: Map<string, RecentLines>;
  samples: Map<string, Sample>;
}

const LONGEST_LINE = 2000;

/** Everything that the screen can show. */
export class Board {
  /** By the pipeline's file. */
  readonly runs: Map<string | undefined, BoardRun> = new Map();
  /** The logs of all tasks and runs. A task's name is set apart from its text by a tab. */
  readonly log: RecentLines = new RecentLines(2000);
  schedules: readonly Schedule[] = [];
  /** What last went wrong outside a run, until the next run starts. */
  problem?: ErrorReport;
  stopping = false;

  #run(id: number): BoardRun | undefined {
    return this.runs.values().find((run) => run.id === id);
  }

  #log(message: string, task?: string, run?: BoardRun): void {
    const lines = visibleLines(message).map((line) => clipped(line, LONGEST_LINE));
    this.log.add(task === undefined ? lines : lines.map((line) => `${visible(task)}\t${line}`));
    if (!run || task === undefined) return;
    if (!run.logs.has(task)) run.logs.set(task, new RecentLines(500));
    run.logs.get(task)!.add(lines);
  }

  #fail(error: ErrorReport): void {
    this.problem = error;
    this.#log(`${formatClock(Date.now())} ${error.message}`);
  }

  #follow(id: number, event: RunEvent): void {
    if (event.type === "run-start") {
      const title = visible(shortPath(event.pipeline ?? ""));
      if (this.runs.get(event.pipeline)?.logs.size) this.#log(`── ${title} ${formatClock(event.at)}`);
      this.runs.set(event.pipeline, { id, title, state: new RunState(), logs: new Map(), samples: new Map() });
      this.problem = undefined;
    }
    const run = this.#run(id);
    run?.state.apply(event);
    if (event.type === "log") this.#log(event.message, event.task, run);
    else if (event.type === "task-retry") this.#log(retryMessage(event), event.task, run);
    else if (event.type === "run-end" && !run && event.error) this.#fail(event.error);
  }

  apply(message: ToWorker): void {
    if (message.type === "event") this.#follow(message.run, message.event);
    else if (message.type === "schedules") this.schedules = message.schedules;
    else if (message.type === "problem") this.#fail(message.error);
    else if (message.type === "output") this.#log(message.message);
    else if (message.type === "sample") this.#run(message.run)?.samples.set(message.task, message.sample);
    else if (message.type === "stopping") this.stopping = true;
  }
}
