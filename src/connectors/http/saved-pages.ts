import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { holdsSecret, mayHoldSecret } from "../../common/secrets.ts";
import { counted } from "../../common/wording.ts";
import type { ConnectorContext } from "../connector.ts";
import { fingerprint } from "../service/journal.ts";
import type { Reply } from "./exchange.ts";
import { type Access, isSecretHeader, labelOf, type Request } from "./request.ts";

/**
 * The finished pages of a read, which a resumed one takes instead of asking again. Credentials are not stored: they are
 * cut out of URLs and headers, and the keeping stops at a page that holds one, or any other secret.
 */
export class SavedPages {
  readonly #folder: string;
  readonly #secrets: string[];
  /** The texts that are stored as their place in this list. Any parameter of the URL may be a secret. */
  readonly #withheld: string[];
  readonly #earlier: string[];
  #keeping = true;
  #count = 0;

  constructor({ method, url, payload }: Request, { secrets }: Access, io: ConnectorContext) {
    const body = payload && "bytes" in payload ? payload.bytes : "";
    this.#folder = join(io.resumeFolder(), `pages-${fingerprint(method, labelOf(url), body)}`);
    this.#secrets = secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
    this.#withheld = [url.pathname, ...url.search.slice(1).split("&"), ...this.#secrets];
    // A line that a crash cut short has no end.
    this.#earlier = existsSync(this.#index) ? readFileSync(this.#index, "utf8").split("\n").slice(0, -1) : [];
    if (this.#earlier.length > 0) io.notice(`kept ${counted(this.#earlier.length, "page")} from the failed attempt`);
  }

  get #index(): string {
    return join(this.#folder, "index");
  }

  #withhold(text: string): string {
    const longestFirst = this.#withheld.filter(Boolean).toSorted((a, b) => b.length - a.length);
    const pattern = new RegExp(longestFirst.map(RegExp.escape).join("|"), "g");
    return text.replace(pattern, (part) => `\0${this.#withheld.indexOf(part)}\0`);
  }

  /** The next page, if an earlier attempt finished it. */
  recall(): Reply | undefined {
    const line = this.#earlier[this.#count];
    if (line === undefined) return undefined;
    const restore = (_key: string, value: unknown): unknown =>
      typeof value === "string" ? value.replace(/\0(\d+)\0/g, (_all, at) => this.#withheld[at]!) : value;
    const { status, url, headers } = JSON.parse(line, restore);
    return { status, url: new URL(url), headers, body: readFileSync(join(this.#folder, String(this.#count))) };
  }

  /** Notes a page that has another after it. */
  keep({ status, url, headers, body }: Reply): void {
    const number = this.#count++;
    if (number < this.#earlier.length) return;
    const bytes = Buffer.isBuffer(body) ? body : readFileSync(body.path);
    // A token for the next page is no credential.
    const kept = Object.entries(headers).filter(([name]) => !isSecretHeader(name) || /next|page|continu/.test(name));
    const line = JSON.stringify({ status, url, headers: Object.fromEntries(kept) }, (_key, value) =>
      typeof value === "string" ? this.#withhold(value) : value,
    );
    this.#keeping &&= !holdsSecret(bytes, this.#secrets) && !mayHoldSecret(bytes) && !mayHoldSecret(Buffer.from(line));
    if (!this.#keeping) return;
    mkdirSync(this.#folder, { recursive: true });
    if (number === this.#earlier.length) writeFileSync(this.#index, this.#earlier.map((line) => `${line}\n`).join(""));
    writeFileSync(join(this.#folder, String(number)), bytes);
    appendFileSync(this.#index, `${line}\n`);
  }

  /** Forgets the pages, so that the next read asks afresh. */
  discard(): void {
    if (this.#count > 0) rmSync(this.#folder, { recursive: true, force: true });
  }
}
