import { camelCase, type Fields, type Form, fieldsOf, isWord, itemsOf, nameOf, refuse } from "./form.ts";
import { pairsOf } from "./honeysql-syntax.ts";

type Join = [clause: string, tables: Form];

/** In the order in which HoneySQL writes them, whatever their order in the map. */
const joins = ["join", "leftJoin", "rightJoin", "innerJoin", "outerJoin", "fullJoin", "crossJoin"];
export const joinClauses = ["joinBy", ...joins];

/** The joins of a `:join-by`, which are maps, or pairs of a kind and its tables. */
function listed(form: Form): Join[] {
  const items = itemsOf(form);
  if (items.every(({ kind }) => kind === "map"))
    return items.flatMap((item) => Object.entries(fieldsOf(item, "a join", joins)) as Join[]);
  return pairsOf(form, items, "join-by takes pairs of a kind of join and its tables").map(([kind, tables]) => {
    const name = nameOf(kind, "a kind of join");
    const clause = joins.find((join) => join === camelCase(name) || join === `${name}Join`);
    return [clause ?? refuse(kind, `"${name}" is not a kind of join`), tables];
  });
}

const partsOf = (word: Form): string[] => nameOf(word, "a name").replaceAll("-", "_").split(/[./]/);

/** The names by which a clause's tables are known. */
function namesIn([clause, tables]: Join): string[] {
  return itemsOf(tables)
    .filter((_table, at) => clause === "crossJoin" || at % 2 === 0)
    .map((table) => itemsOf(itemsOf(table).at(-1))[0])
    .flatMap((name) => (isWord(name) ? partsOf(name).slice(-1) : []));
}

/** The tables whose columns a form names. */
function qualifiersIn(form: Form): string[] {
  if (form.kind === "atom") return isWord(form) ? partsOf(form).slice(-2, -1) : [];
  return (form.kind === "list" ? form.items : form.entries.flat()).flatMap(qualifiersIn);
}

/**
 * A query's joins in HoneySQL's order, which decides the rows of an outer join. They stay as written where that order
 * would put a condition before its table, which no database takes.
 */
export function joinsOf(fields: Fields, asWritten: boolean): Join[] {
  const written = Object.entries(fields).filter(([clause]) => joins.includes(clause)) as Join[];
  const sorted = written.toSorted(([a], [b]) => joins.indexOf(a) - joins.indexOf(b));
  const looksAhead = sorted.some(([, tables], at) => {
    const later = sorted.slice(at + 1).flatMap(namesIn);
    return qualifiersIn(tables).some((name) => later.includes(name));
  });
  return [...(fields.joinBy ? listed(fields.joinBy) : []), ...(asWritten || looksAhead ? written : sorted)];
}
