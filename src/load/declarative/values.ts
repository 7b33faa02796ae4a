import { suggest } from "../../common/suggest.ts";
import { param } from "../../graph/builtins.ts";
import type { SchemaType } from "../../graph/schema.ts";
import { definedAt, type ParamSpec, Task } from "../../graph/task.ts";
import {
  camelCase,
  entriesOf,
  type Fields,
  type Form,
  fieldOf,
  fieldsOf,
  flagOf,
  isNil,
  kebabCase,
  nameOf,
  refuse,
  textOf,
} from "./form.ts";
import { type Types, typeOfColumn, type ValueType } from "./value-types.ts";

const paramKeys = ["default", "type", "env", "secret", "description"];

/** Options whose value is text even where YAML would read a number. */
const textOptions = ["username", "password", "bearer", "table", "sheet", "version"];
/** Options whose maps are keyed by the user's own names, which keep their spelling. */
const dataOptions = [
  "schema",
  "headers",
  "body",
  "searchParams",
  "params",
  "query",
  "types",
  "columns",
  "rename",
  "convert",
];

/** Turns forms into values. A reference to a param or to the environment becomes a `param` task. */
export class Values {
  /** The file's params by name. */
  readonly params = new Map<string, Task<unknown>>();
  readonly #declared = new Map<string, string>();
  readonly #defaultTypes = new Map<unknown, ValueType | undefined>();
  readonly #taskNames: ReadonlySet<string>;

  constructor(taskNames: ReadonlySet<string> = new Set()) {
    this.#taskNames = taskNames;
  }

  #define(name: string, form: Form, options: object): Task<unknown> {
    const signature = JSON.stringify(options, (_key, value) => (typeof value === "bigint" ? String(value) : value));
    if (!this.#declared.has(name)) {
      this.#declared.set(name, signature);
      // A capital tells a param from a task of the same name, and leaves its flag as it is.
      const id = this.#taskNames.has(name) ? name.replace(/^./, (first) => first.toUpperCase()) : name;
      const task = definedAt(form.site, () => param({ ...options, id }));
      this.params.set(name, task);
    }
    if (this.#declared.get(name) === signature) return this.params.get(name)!;
    return refuse(form, `the param "${kebabCase(name)}" is declared twice, in different ways`);
  }

  typesIn(form: Form): Types {
    if (form.kind === "list") return form.items.map((item) => this.typesIn(item));
    if (form.kind === "atom" || this.reference(form)) return this.typeOf(form);
    return new Map(form.entries.map(([key, value]) => [nameOf(key, "a key"), this.typesIn(value)]));
  }

  #paramOptions(form: Form): object {
    const fields = fieldsOf(form, "a param", paramKeys);
    return {
      default: fields.default && this.data(fields.default),
      type: fields.type && (nameOf(fields.type, "a type") as SchemaType),
      env: fields.env && textOf(fields.env, "a variable's name"),
      // What comes from the environment is taken for a secret unless the file says otherwise.
      secret: fields.secret ? flagOf(fields.secret, "secret") : Boolean(fields.env),
      description: fields.description && textOf(fields.description, "a description"),
    };
  }

  /** Declares a graph's `:params`, each a default, nil for a required one, or a map of `param`'s options. */
  declare(params: Form | undefined): void {
    for (const [key, form] of entriesOf(params, "a graph's params")) {
      const options = form.kind === "map" || isNil(form) ? this.#paramOptions(form) : { default: this.data(form) };
      const task = this.#define(camelCase(nameOf(key, "a param's name")), key, options);
      const fallback = fieldOf(form, "default") ?? form;
      if (fallback.kind === "atom") this.#defaultTypes.set(task, fallback.type);
    }
  }

  /** The type of a constant, or of a param by its `:type` or else by its default. */
  typeOf(of: Form | Task<unknown>): ValueType | undefined {
    if (!(of instanceof Task)) {
      if (of.kind === "atom") return of.type;
      const referred = this.reference(of);
      const fallback = fieldOf(of, "default");
      return referred && (this.typeOf(referred) ?? (fallback && this.typeOf(fallback)));
    }
    const { type } = of.spec as ParamSpec;
    return type ? typeOfColumn(type.replace("?", "")) : this.#defaultTypes.get(of);
  }

  param(name: string, at: Form): Task<unknown> {
    const hint = (): string => suggest(name, [...this.params.keys()].map(kebabCase)) ?? "Add it to a graph's :params.";
    return this.params.get(camelCase(name)) ?? refuse(at, `no param is called "${name}"`, hint());
  }

  /** The param that a form such as `{:param "x"}` or `{:env "X"}` refers to, if it is such a form. */
  reference(form: Form): Task<unknown> | undefined {
    if (form.kind !== "map") return undefined;
    const [named, variable] = [fieldOf(form, "param"), fieldOf(form, "env")];
    if (named && form.entries.length === 1) return this.param(nameOf(named, "a param's name"), named);
    if (!variable || !form.entries.every(([key]) => paramKeys.includes(nameOf(key, "a key")))) return undefined;
    const name = camelCase(textOf(variable, "a variable's name").toLowerCase().replaceAll("_", "-"));
    return this.#define(name, form, this.#paramOptions(form));
  }

  #convert(form: Form, spelling: "kept" | "camelCase"): unknown {
    if (form.kind === "atom") return form.value;
    if (form.kind === "list") return form.items.map((item) => this.#convert(item, spelling));
    const referred = this.reference(form);
    if (referred) return referred;
    const entries = new Map<string, unknown>();
    for (const [key, value] of form.entries) {
      const given = nameOf(key, "a key");
      const name = spelling === "kept" ? given : camelCase(given);
      if (entries.has(name)) refuse(key, `this map has the key "${given}" twice`);
      entries.set(name, spelling === "kept" ? this.data(value) : this.#option(name, value));
    }
    return Object.fromEntries(entries);
  }

  #option(name: string, form: Form): unknown {
    if (textOptions.includes(name)) return this.text(form, name);
    return this.#convert(form, dataOptions.includes(name) ? "kept" : "camelCase");
  }

  data(form: Form): unknown {
    return this.#convert(form, "kept");
  }

  text(form: Form, what: string): string | Task<string> {
    return (this.reference(form) as Task<string> | undefined) ?? textOf(form, what);
  }

  /** Those of `fields` that are in `names`, as the options of a task. */
  options(fields: Fields, names: readonly string[]): Record<string, unknown> {
    const given = names.filter((name) => fields[name] && !isNil(fields[name]));
    return Object.fromEntries(given.map((name) => [name, this.#option(name, fields[name]!)]));
  }
}
