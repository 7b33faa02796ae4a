import { type Command, Option } from "commander";
import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import type { GraphNode } from "../graph/node.ts";
import { flagOf, typeOfParam } from "../graph/params.ts";
import type { ParamSpec } from "../graph/task.ts";
import { visible } from "../ui/visible.ts";
import { withoutSecrets } from "./command-line.ts";

function describeParam({ description, default: fallback, env, secret, type }: ParamSpec): string {
  const text = typeof fallback === "string" || fallback instanceof URL ? String(fallback) : stringifyJson(fallback);
  const shown = secret ? "hidden" : withoutSecrets([text])[0] || '""';
  const need = fallback !== undefined ? `default: ${shown}` : type?.endsWith("?") ? "optional" : "required";
  return visible(`${description ? `${description} ` : ""}(${need}${env ? `, env: ${env}` : ""})`);
}

/** A param's flag. Its value is kept apart from the built-in flags', as text under the param's own name. */
class ParamOption extends Option {
  override attributeName(): string {
    return `param:${this.name().replace(/^no-/, "")}`;
  }
}

/** Gives `command` a flag for each param among `nodes`. Parsing then fills the record that this returns. */
export function addParamFlags(command: Command, nodes: readonly GraphNode[]): Record<string, string> {
  const given: Record<string, string> = {};
  const taken = new Set(["--help", ...command.options.map(({ long }) => long)]);
  const add = (option: Option, name: string, bare: string): void => {
    if (taken.has(option.long)) return;
    taken.add(option.long);
    command.addOption(option.helpGroup("Params:"));
    command.on(`option:${option.name()}`, (value?: string | null) => {
      given[name] = value ?? bare;
    });
  };
  const unreachable: string[] = [];
  for (const { name, task } of nodes) {
    if (task.spec.kind !== "param") continue;
    const flag = flagOf(name);
    const type = typeOfParam(task.spec).replace(/\?$/, "");
    const description = describeParam(task.spec);
    if (!/^[\p{L}\d][\p{L}\d-]*$/u.test(flag) || (taken.has(`--${flag}`) && !isParamFlag(command, flag))) {
      unreachable.push(`  --param ${visible(name)}=<${type}>  ${description}`);
    } else if (type === "boolean") {
      add(new ParamOption(`--${flag} [boolean]`, description), name, "true");
      add(new ParamOption(`--no-${flag}`).hideHelp(), name, "false");
    } else {
      const option = new ParamOption(
        `--${flag} <${type.replace(/\W.*/, "")}${type.endsWith("[]") ? "s" : ""}>`,
        description,
      );
      add(option, name, "");
    }
  }
  if (unreachable.length > 0)
    command.addHelpText("after", `\nParams with no flag of their own:\n${unreachable.join("\n")}`);
  return given;
}

const isParamFlag = (command: Command, flag: string): boolean =>
  command.options.some((option) => option instanceof ParamOption && option.long === `--${flag}`);

/** Refuses a built-in flag that may have been meant for the param of that name, unless `--param` sets the param. */
export function refuseAmbiguousFlags(command: Command, nodes: readonly GraphNode[]): void {
  const given = Object.keys(command.opts().param ?? {}).map(flagOf);
  for (const { name, task } of nodes) {
    const flag = flagOf(name);
    if (task.spec.kind !== "param" || flag === "param" || given.includes(flag)) continue;
    const option = command.options.find(({ long }) => long === `--${flag}`);
    if (!option || option instanceof ParamOption || command.getOptionValue(option.attributeName()) === undefined)
      continue;
    throw new KirkeError(
      "usage",
      `--${flag} is ambiguous: it is Kirke's own flag, and the pipeline has a param ${name}`,
      {
        hint: `Set the param with --param ${name}=<value>. Beside that, --${flag} is Kirke's.`,
      },
    );
  }
}

/** The values that were given for secret params. */
export function secretValues(nodes: readonly GraphNode[], params: Readonly<Record<string, string>>): string[] {
  const secret = nodes.filter(({ task: { spec } }) => spec.kind === "param" && spec.secret);
  const flags = secret.map(({ name }) => flagOf(name));
  return Object.entries(params).flatMap(([name, value]) => (flags.includes(flagOf(name)) ? [value] : []));
}

/** The part of `kirke <pipeline> --help` that lists its tasks. */
export function taskHelp(nodes: readonly GraphNode[]): string {
  const tasks = nodes.filter(({ task }) => task.spec.kind !== "param");
  const width = Math.max(...tasks.map(({ name }) => visible(name).length));
  return `\nTasks:\n${tasks.map(({ name, task }) => `  ${visible(name).padEnd(width)}  ${task.spec.kind}`).join("\n")}`;
}
