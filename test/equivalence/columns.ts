const cycle =
  (...values) =>
  (row) =>
    values[row % values.length];

/** Integers, until the last row disproves that. */
const integersUntil = (last) => (row, rows) => (row === rows - 1 ? last : String(row * 3));

const types = (postgres, mysql = postgres, duckdb = postgres, sqlite = postgres) => ({
  postgres,
  mysql,
  duckdb,
  sqlite,
});

/**
 * Columns that have tripped up one route or another. `text` gives a row's value as a CSV file or a SQL literal spells
 * it. `json` says how that text is written in JSON, `types` has its type in each engine, and `csvOnly` marks a spelling
 * that only a CSV file has.
 */
export const columns = {
  id: { text: (row) => String(row + 1), json: "bare", types: types("integer not null primary key") },
  code: { text: (row) => `c-${row}`, types: types("varchar(20) not null unique") },
  qty: { text: cycle("3", null, "-7", "0", "120"), json: "bare", types: types("smallint default 1") },
  big: { text: cycle("1", "9007199254740993", null, "-9223372036854775807"), json: "bare", types: types("bigint") },
  price: { text: cycle("1.0", "1.25", "32.35100", null, "7"), json: "bare", types: types("decimal(12,5)") },
  version: { text: cycle("1.1", "2.25", "1.9", "3.125"), json: "bare", types: types("varchar(10)") },
  ratio: {
    text: cycle("1.5e-7", "0.1", "-2.5e+30", null, "0.30000000000000004"),
    json: "bare",
    types: types("double precision", "double", "double", "real"),
  },
  flag: { text: cycle("true", "false", null), json: "bare", types: types("boolean") },
  day: { text: cycle("2024-02-29", "1999-12-31", null), types: types("date") },
  at: {
    text: cycle("2024-05-01 10:00:00.123456", "2024-05-01 10:00:00", null),
    types: types("timestamp", "datetime(6)"),
  },
  note: { text: cycle("plain", 'a "quote", too', "", null, "Søren 😀", "1234", "two\nlines"), types: types("text") },
  zip: { text: cycle("00501", "10001", "02134"), types: types("varchar(5)") },
  2021: { text: cycle("5", "6", null), json: "bare", types: types("integer") },
  "Full Name": { text: cycle("Ada L", " padded ", "O'Neil"), types: types("varchar(40)") },
  nothing: { text: () => null, types: types("integer") },
  widened: { text: integersUntil("0.5"), json: "bare", types: types("decimal(10,1)") },
  worded: { text: integersUntil("n/a"), types: types("varchar(10)") },
  doc: {
    text: cycle('{"b":1,"2":[true,null]}', '{"b":2}', '"1234"', null, "[1,2.50]"),
    json: "bare",
    types: types("jsonb", "json", "json", "json"),
  },
  tags: { text: cycle('["a","b"]', "[]", null), json: "bare", types: types("text") },
  place: { text: cycle('{"lat":59.9,"town":"Oslo"}', '{"lat":-1,"town":null}'), json: "bare", types: types("text") },
  shouted: { text: cycle("True", "FALSE", "true"), csvOnly: true },
  short: { text: cycle(".5", "10", "2.750"), csvOnly: true },
  local: { text: cycle("25/03/2024", "01/12/1999", null), csvOnly: true },
};

const cells = (names, rows, spell) =>
  Array.from({ length: rows }, (_, row) => names.map((name) => spell(columns[name].text(row, rows), name, row)));

export function csvOf(names, rows) {
  const field = (text) => (text === null ? "" : /^$|[",\n]|^ /.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return [names, ...cells(names, rows, field)].map((line) => `${line.join(",")}\n`).join("");
}

/** Every other NULL is an absent key. */
export function jsonLinesOf(names, rows) {
  const member = (text, name, row) =>
    text === null && row % 2 ? [] : `"${name}":${text === null || columns[name].json ? text : JSON.stringify(text)}`;
  return cells(names, rows, member).map((members) => `{${members.flat().join(",")}}`);
}

/** The statements that make a table and fill it. */
export function tableOf(engine, table, names, rows) {
  const quote = (name) => (engine === "mysql" ? `\`${name}\`` : `"${name}"`);
  const literal = (text, name) => (text === null || name === "flag" ? String(text) : `'${text.replaceAll("'", "''")}'`);
  const values = cells(names, rows, literal).map((row) => `(${row.join(",")})`);
  return [
    `create table ${table} (${names.map((name) => `${quote(name)} ${columns[name].types[engine]}`).join(", ")})`,
    ...(rows ? [`insert into ${table} values ${values.join(",")}`] : []),
  ];
}
