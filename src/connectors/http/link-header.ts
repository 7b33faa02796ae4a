/** The target of `rel="next"` in a `Link` header (RFC 8288), as it is written. */
export function nextLink(header = ""): string | undefined {
  let target: string | undefined;
  for (const [, link, name, quoted, bare] of header.matchAll(
    /<([^<>]*)>|;\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;,]*))/g,
  )) {
    if (link !== undefined) target = link;
    else if (name!.toLowerCase() === "rel" && /(^|\s)next(\s|$)/i.test(quoted ?? bare!)) return target;
  }
  return undefined;
}
