// The pieces that messages are made of.

/** `1,234,567`. The first Intl formatter would cost more than a short run does. */
export const formatCount = (count: number): string => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");

/** `1 row`, `1,200 rows` */
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `a, b and 3 more` */
export function shortList(items: readonly string[], most = 5): string {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${formatCount(items.length - most)} more` : "");
}

/** The start of a text, in quotes. */
export const excerpt = (text: string): string => JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
