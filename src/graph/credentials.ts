/** Text with its percent escapes undone, or as it is if it has a bare `%`. */
export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** A value of libpq's `name=value` form, less its quotes and backslashes. */
export const unquoted = (value: string): string => value.replace(/^'(.*)'$/s, "$1").replace(/\\(.)/gs, "$1");

export interface Redacted {
  /** The text less its credentials. It is the same for every password. */
  label: string;
  /** The credentials, as written and as decoded. */
  secrets: string[];
}

const distinct = (secrets: string[]): string[] => [...new Set(secrets)].filter(Boolean);
const isWeb = (url: string): boolean => /^(http|s3)/i.test(url);

/** A URL's scheme with its slashes, what is before the host's `@`, and the rest. */
export function splitUrl(url: string): { prefix: string; login?: string; rest: string } {
  const [prefix] = /^[a-z\d+]*:?\/{0,2}/i.exec(url)!;
  const rest = url.slice(prefix.length);
  const [authority] = /^[^/?#]*/.exec(rest)!;
  // People leave `/`, `#` and `?` unescaped in a password, so an `@` behind the host may still end the login. That is
  // unlikely in a setting's value, and on the web.
  const query = isWeb(url) ? /\?[^@]*=/ : /\?(?:[^@]*&)?[a-z_.-]{4,}=/i;
  const [first = ""] = rest.split("@");
  const endsInPort = /:\d*$|\]$|,[^:]*$/.test(authority) && !authority.includes("@");
  const runsOn =
    authority.includes(":") && !((isWeb(url) && /:\d*$/.test(authority)) || (endsInPort && query.test(first)));
  const settings = rest.slice(first.length).search(query);
  const reach = !runsOn ? authority : settings < 0 ? rest : rest.slice(0, first.length + settings);
  const at = reach.lastIndexOf("@");
  return at < 0 ? { prefix, rest } : { prefix, login: rest.slice(0, at), rest: rest.slice(at + 1) };
}

const secretName =
  "pass(?!enger|port|file)|pwd|secret|token|signature|credential|(?<!require_)auth(?!or)|authoriz|api[-_]?key";
const webSetting = new RegExp(`([?&;][^=&;?]*(?:${secretName})[^=&;]*=|[?&;](?:key|sig)=)([^&#]*)`, "gi");
// A server's URL has no fragment, and a part with no `=` is the rest of a password that holds an `&`.
const serverSetting = new RegExp(
  `([?&; ][^=&;? ]*(?:${secretName}|sword|scram\\w+key|jaas)[^=&;]*=|[?&;](?:key|sig)=)([^&]*(?:&[^&=]+(?=&|$))*)`,
  "gi",
);
/** These mark a place in a list and give no access. They are left out of a label all the same. */
const pagingToken = /(page|next|sync|delta|skip|continu|cursor|resume).*token/i;
/** A colon with no port behind it: most likely `user:password` with no host. */
const notAPort = /^((?:\[[^\]]*\]|[^/?#[])*?:)(?!\d*(?:[,/?#;]|$))(.+)/s;

export function redactUrl(url: string): Redacted {
  const { prefix, login = "", rest } = splitUrl(url);
  const found = login.includes(":") || isWeb(url) ? [login.slice(login.indexOf(":") + 1)] : [];
  const hide = (_all: string, lead: string, secret: string): string => {
    if (!pagingToken.test(lead)) found.push(secret, secret.split("&")[0]!);
    return `${lead}***`;
  };
  const label = prefix + rest.replace(notAPort, hide).replace(isWeb(url) ? webSetting : serverSetting, hide);
  return { label, secrets: distinct(found.flatMap((secret) => [secret, decoded(secret)])) };
}

/** A password among `name=value` pairs, mistyped names too. It reaches to the next name, as it may lack its quotes. */
const passwordPair =
  /(?<![^\s;'"=])((?:[\w.-]{0,30}(?:pass?w|passo|sword)\w{0,9}|pwd|\w{0,30}secret|scram_\w{6}_key)\s*=\s*)((?:'(?:\\.|[^'\\])*'?)?(?:\\.|.)*?)(?=\s+\w+\s*=|\s*$)/gis;

export function redactPairs(text: string): Redacted {
  const found: string[] = [];
  const label = text.replace(passwordPair, (_all, name, value) => {
    found.push(value, unquoted(value));
    return `${name}***`;
  });
  return { label, secrets: distinct(found) };
}

/** The credentials in any text that is, or was meant to be, a location. */
export function secretsIn(text: string): string[] {
  const url = text.search(/(?<![a-z\d+])[a-z][a-z\d+]+:\/\/|^[a-z][a-z\d+]+(:\/|\/\/)(?=[^/]*:.*@)/is);
  if (url >= 0) return distinct([...redactUrl(text.slice(url)).secrets, ...redactPairs(text.slice(0, url)).secrets]);
  const [, password = ""] = /^[^\s/:@]+:(?![/\\])(\S+)@(?:tcp\(|unix\(|[\w.-]+[:/])/.exec(text) ?? [];
  const settings = /^\w{2,20}:[^?]*\?/.test(text) ? redactUrl(text).secrets : [];
  return distinct([password, ...settings, ...redactPairs(text).secrets]);
}
