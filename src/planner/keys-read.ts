const PARAMETER = /^(?:async\s+)?(?:[^(=]*\(\s*)?(?:(?<row>\w+)\s*(?:[,)]|=>)|\{(?<pattern>[^{}[\]]*)\}|\))/;

/**
 * The keys that a function reads from its row, or undefined if it may see others, as a helper that gets the row does.
 * Returning the row or spreading it reads none. A parser would take longer to load than a short run does.
 */
export function keysRead(source: string): string[] | undefined {
  const head = PARAMETER.exec(source);
  if (!head || /\barguments\b|\[native code\]/.test(source)) return undefined;
  const { pattern = "", row = /\.\.\.\s*(\w+)/.exec(pattern)?.[1] } = head.groups!;
  const keys = [...pattern.matchAll(/(?:^|,)\s*["']?([^\s.,:="'][^,:="']*)/g)].map(([, key]) => key!.trim());
  if (!row) return keys;
  const member = String.raw`\??(?:\.(?<name>\w+)|\.?\[["'](?<quoted>[^"']*)["']\])(?<assigned>\s*=(?!=))?`;
  const uses = new RegExp(
    String.raw`(?<passed>(?:\.\.\.|return|yield|=>|\s\?|\s:)\s*)?(?<![\w$])${row}\b(?:${member})?(?<computed>\??\.?\[)?`,
    "g",
  );
  for (const use of source.slice(head[0].length).matchAll(uses)) {
    const { passed, name, quoted, assigned, computed } = use.groups!;
    const key = name ?? quoted;
    if (key === undefined && (!passed || computed)) return undefined;
    if (key !== undefined && !assigned) keys.push(key);
  }
  return keys;
}
