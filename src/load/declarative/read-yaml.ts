import { isAlias, isMap, isScalar, LineCounter, type ParsedNode, parseAllDocuments, type Scalar } from "yaml";
import type { Site } from "../../common/site.ts";
import { type Atom, type Form, MAX_DEPTH, type MapForm, numberAtom, reference, refuse } from "./form.ts";

/** Aliases can make a small file stand for a huge one. */
const MAX_VALUES = 1_000_000;

function atomOf({ value, source = "", type }: Scalar, site: Site): Atom {
  if (typeof value === "number") {
    // A password or a code such as 007, 0x1F or 1.10 is not changed into another by reading it as a number.
    const isNumber = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/.test(source);
    return isNumber ? { ...numberAtom(source, site), source } : { kind: "atom", site, value: source, source };
  }
  if (typeof value === "boolean" || value === null) return { kind: "atom", site, value };
  return { kind: "atom", site, value: source, bare: type === "PLAIN" && !/^\d/.test(source) };
}

/** Applies `<<` keys. A map's own keys win over the merged ones. */
function merged(entries: MapForm["entries"]): MapForm["entries"] {
  const nameOf = ([key]: [Form, Form]): unknown => (key.kind === "atom" ? key.value : key);
  const own = entries.filter((entry) => nameOf(entry) !== "<<");
  const taken = new Set(own.map(nameOf));
  const inherited = entries
    .filter((entry) => nameOf(entry) === "<<")
    .flatMap(([, value]) => (value.kind === "list" ? value.items : [value]))
    .flatMap((map) => (map.kind === "map" ? map.entries : refuse(map, "invalid YAML: << merges maps")))
    .filter((entry) => !taken.has(nameOf(entry)) && taken.add(nameOf(entry)));
  return [...inherited, ...own];
}

/** The documents of a YAML file. */
export function readYaml(text: string, file: string): Form[] {
  const lineCounter = new LineCounter();
  const siteAt = (offset: number): Site => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col };
  };
  const anchors = new Map<string, { form: Form; size: number }>();
  let values = 0;

  function untagged(node: ParsedNode, site: Site, depth: number): Form {
    if (isAlias(node)) {
      const { form, size } =
        anchors.get(node.source) ?? refuse({ site }, `invalid YAML: no anchor is "${node.source}"`);
      values += size;
      return form;
    }
    if (isScalar(node)) return atomOf(node, site);
    const inner = (item: ParsedNode | null): Form => formOf(item, site, depth + 1);
    if (!isMap(node)) return { kind: "list", site, items: node.items.map(inner) };
    return { kind: "map", site, entries: merged(node.items.map(({ key, value }) => [inner(key), inner(value)])) };
  }

  function formOf(node: ParsedNode | null, around: Site, depth: number): Form {
    if (!node) return { kind: "atom", site: around, value: null };
    const site = siteAt(node.range[0]);
    if (depth > MAX_DEPTH) refuse({ site }, `invalid YAML: values nest more than ${MAX_DEPTH} deep`);
    const before = values++;
    const plain = untagged(node, site, depth);
    if (values > MAX_VALUES) refuse({ site }, "invalid YAML: the file stands for more than a million values");
    const form = node.tag?.startsWith("!") ? reference(node.tag.slice(1), plain, site) : plain;
    if (node.anchor) anchors.set(node.anchor, { form, size: values - before });
    return form;
  }

  const documents = parseAllDocuments(text, { lineCounter, prettyErrors: false, uniqueKeys: false });
  return documents.map(({ errors: [error], contents }) => {
    if (error) refuse({ site: siteAt(error.pos[0]) }, `invalid YAML: ${error.message}`);
    return formOf(contents, siteAt(0), 0);
  });
}
