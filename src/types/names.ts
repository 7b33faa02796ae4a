/** Names that DuckDB can tell apart: a blank one becomes `column_3`, and a repeat (in any letter case) `name_2`. */
export function uniqueNames(names: readonly string[]): string[] {
  const fold = (name: string): string => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const given = new Set(names.map(fold));
  const taken = new Set<string>();
  const next = new Map<string, number>();
  return names.map((name, index) => {
    const base = name === "" ? `column_${index + 1}` : name.replaceAll("\0", "\uFFFD");
    let unique = base;
    let suffix = next.get(fold(base)) ?? 2;
    while (taken.has(fold(unique)) || (unique !== name && given.has(fold(unique)))) unique = `${base}_${suffix++}`;
    next.set(fold(base), suffix);
    taken.add(fold(unique));
    return unique;
  });
}

/** Whether these keys can name columns, or the fields of a STRUCT, as they are. */
export const areColumnNames = (keys: readonly string[]): boolean =>
  uniqueNames(keys).every((name, index) => name === keys[index]);
