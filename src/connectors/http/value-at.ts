/** What lies at a dotted path. A number is a place in a list, from the end if it is negative. */
export function valueAt(value: unknown, path: string): unknown {
  if (value === null || typeof value !== "object") return undefined;
  const member = (key: string): unknown => {
    if (Array.isArray(value)) return /^-?\d+$/.test(key) ? value.at(Number(key)) : undefined;
    return Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
  };
  // A key may hold dots itself, as `@odata.nextLink` does.
  const dot = path.indexOf(".");
  const whole = member(path);
  return whole !== undefined || dot < 0 ? whole : valueAt(member(path.slice(0, dot)), path.slice(dot + 1));
}
