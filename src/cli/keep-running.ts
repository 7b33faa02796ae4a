import type { RunSettings } from "../runtime/settings.ts";
import type { Observer, Service } from "../serve/service.ts";
import { openView } from "../ui/open-view.ts";
import { shortPath } from "../ui/paths.ts";
import type { View } from "../ui/view.ts";
import type { ExitCode, RunFlags } from "./flags.ts";
import { catchStrayErrors, onInterrupt } from "./lifetime.ts";
import { openSettings } from "./settings.ts";

type MakeServices = (settings: RunSettings, observer: Observer) => Promise<readonly Service[]>;

/** Shows services until they are stopped. SIGTERM lets running work finish, and Ctrl-C cancels it. */
export async function keepRunning(flags: RunFlags, make: MakeServices, rerun?: () => void): Promise<ExitCode> {
  await using cleanups = new AsyncDisposableStack();
  const settings = await openSettings(flags, cleanups);
  let view: View;
  let services: readonly Service[] = [];
  let code: ExitCode | undefined;

  const observer: Observer = {
    follow: (run) => view.follow((task) => run().results.sample(task)),
    update: () =>
      view.schedules(
        services.flatMap((service) =>
          service.waiting().map((line) => ({ ...line, pipeline: shortPath(service.file) })),
        ),
      ),
    problem: (error) => view.problem(error),
  };
  const finish = (): void => {
    code ??= 0;
    for (const service of services) service.stop();
  };
  const cancel = (): void => {
    code = 130;
    finish();
    for (const service of services) service.abort();
  };
  // Nothing tells which run an error that no task caught belongs to, so none of them is trusted.
  const onStray = (error: unknown): void => {
    if (!services.some(({ isRunning }) => isRunning)) view.problem(error);
    for (const service of services) service.abort(error);
  };

  services = await make(settings, observer);
  view = await openView({ json: flags.json, lasting: true, cancel, rerun });
  // This listener comes first, so `onInterrupt` finds that the signal has been dealt with.
  process.on("SIGTERM", finish);
  cleanups.defer(() => void process.off("SIGTERM", finish));
  cleanups.use(onInterrupt(() => code === undefined && cancel()));
  cleanups.use(catchStrayErrors(onStray));
  cleanups.defer(() => view.close());
  await Promise.all(services.map((service) => service.serve())).finally(finish);
  return code ?? 0;
}
