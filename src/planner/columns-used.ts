// biome-ignore lint/suspicious/noExplicitAny: only a few fields of a few kinds of ESTree node are looked at
type Node = any;

/** All that a function can learn of its row, or do with it. */
export interface RowUse {
  /** The keys that it reads or sets. It cannot tell whether the row has any others. */
  names: Set<string>;
  /** Every row that it returns starts with all the keys of its own, less the `taken` ones. */
  passes: boolean;
  taken: Set<string>;
  /** It returns something named `skip`. Only a call shows whether that is Kirke's own. */
  skips: boolean;
}

/** Keys that give code the whole row: JavaScript or Kirke calls them with the row as `this`. */
const isHook = (key: string): boolean => key in Object.prototype || key === "toJSON" || key === "then";

const isFunction = ({ type }: Node): boolean => /Function|^Class/.test(type);
const childrenOf = (node: Node): Node[] =>
  Object.values<Node>(node)
    .flat()
    .filter((child) => typeof child?.type === "string");

function keyOf({ computed, key, property = key }: Node): string | undefined {
  if (property.type === "Literal") return typeof property.value === "string" ? property.value : undefined;
  return !computed && property.type === "Identifier" ? property.name : undefined;
}

/** The expressions whose values a function can return, with null where it can return nothing. */
function returned({ body }: Node): Node[] {
  const statements = (node: Node): Node[] =>
    node.type === "ReturnStatement" ? [node.argument] : isFunction(node) ? [] : childrenOf(node).flatMap(statements);
  const branches = (node: Node): Node[] =>
    node?.type === "ConditionalExpression" ? [node.consequent, node.alternate].flatMap(branches) : [node];
  const ends = (node: Node): boolean =>
    node?.type === "BlockStatement"
      ? ends(node.body.at(-1))
      : node?.type === "IfStatement"
        ? ends(node.consequent) && ends(node.alternate)
        : /^(Return|Throw)Statement$/.test(node?.type);
  if (body.type !== "BlockStatement") return branches(body);
  return [...statements(body), ...(ends(body) ? [] : [null])].flatMap(branches);
}

async function parse(source: string): Promise<Node | undefined> {
  const { parseSync } = await import("oxc-parser");
  // A method's source is no expression until it stands in an object.
  for (const text of [`(${source})`, `({${source}})`]) {
    const { program, errors } = parseSync("function.js", text, { preserveParens: false });
    const { expression } = program.body[0] ?? ({} as Node);
    if (errors.length === 0) return expression.properties?.[0].value ?? expression;
  }
  return undefined;
}

/**
 * Reads a function's source for the keys of its row that it uses. Undefined unless that is certain: the row may only be
 * destructured, have a key that is named in the source read or set, and be returned or spread first into what is.
 */
export async function rowUse(source: string): Promise<RowUse | undefined> {
  const code = await parse(source);
  const [first, ...others] = code?.params ?? [];
  if (!first || code.generator || code.async) return undefined;
  const members: Node[] = first.type === "ObjectPattern" ? first.properties : [];
  const rest = members.at(-1)?.type === "RestElement" ? members.at(-1) : undefined;
  const named = members.filter((member) => member !== rest);
  const row: string | undefined = (rest?.argument ?? first).name;
  const taken = named.map(keyOf);
  if ((first.type !== "ObjectPattern" && !row) || taken.includes(undefined)) return undefined;

  const names = new Set(taken as string[]);
  const isRow = (node: Node): boolean => node?.type === "Identifier" && node.name === row;
  const results = returned(code);
  const passing = results.filter((result) => isRow(result) || isRow(result?.properties?.[0]?.argument));
  const allowed = new Set(passing.map((result) => result.properties?.[0].argument ?? result));
  for (const member of passing.flatMap((result) => result.properties?.slice(1) ?? [])) {
    const key = member.type === "Property" ? keyOf(member) : undefined;
    if (key === undefined || isHook(key)) return undefined;
    names.add(key);
  }
  // The function may use the name `skip` for nothing else.
  const skips = results.filter((result) => result?.name === "skip");
  const isSkip = (result: Node): boolean => skips.includes(result);
  if (passing.length > 0 && !results.every((result) => passing.includes(result) || isSkip(result))) return undefined;

  const isSafe = (node: Node, parent?: Node): boolean => {
    if (/^(This|Super|With)/.test(node.type) || node.name === "arguments" || node.name === "eval") return false;
    if (node.name === "skip") return isSkip(node);
    const member = node.type === "ChainExpression" ? node.expression : node;
    if (member.type === "MemberExpression" && isRow(member.object)) {
      const key = keyOf(member);
      if (key === undefined || isHook(key)) return false;
      names.add(key);
      return parent?.callee !== node && parent?.tag !== node && parent?.operator !== "delete";
    }
    const isLabel = !parent?.computed && !parent?.shorthand && (parent?.key === node || parent?.property === node);
    if (isRow(node)) return allowed.has(node) || isLabel;
    return childrenOf(node).every((child) => isSafe(child, node));
  };
  return [code.body, ...named, ...others].every((node) => isSafe(node))
    ? { names, passes: passing.length > 0, taken: new Set(taken as string[]), skips: skips.length > 0 }
    : undefined;
}
