/** How to reach an HTTP server or a Kafka cluster. `username`, `password` and `tls` are shared with databases. */
export interface ServiceOptions {
  /** HTTP request headers, or the headers of each Kafka message. */
  headers?: Readonly<Record<string, string>>;
  /** A token, sent as `Authorization: Bearer …` or through Kafka's OAUTHBEARER. */
  bearer?: string;
  /** HTTP: the default is GET to read, POST to send rows and PUT to send a file. */
  method?: string;
  /** HTTP: added to the URL's query. Null and undefined are left out. */
  searchParams?: SearchParams;
  /** Kafka: how `username` and `password` are checked. The default is `plain`. */
  sasl?: "plain" | "scram-sha-256" | "scram-sha-512";
  /** Kafka: the URL of a schema registry. Messages are then Avro in the Confluent wire format. */
  registry?: string;
}

export type SearchParams = Readonly<Record<string, string | number | bigint | boolean | null | undefined>>;

/** A reply, as a paging function sees it. */
export interface Page {
  /** From 1. */
  number: number;
  url: string;
  /** Names are in lower case. */
  headers: Readonly<Record<string, string>>;
  /** The parsed JSON, or undefined for another format. */
  // biome-ignore lint/suspicious/noExplicitAny: used without casts, as JSON.parse's result is
  body: any;
}

/** The next page's URL, or how its request differs from the first. Nothing ends the paging. */
export type NextPage = string | URL | { searchParams?: SearchParams; body?: unknown } | false | null | undefined;

/** `next`, `cursor` and `more` are dotted paths into a reply. `param`, `page` and `offset` name query parameters. */
export type Paging =
  | false
  | { next: string; more?: string }
  | { cursor: string; param: string; more?: string }
  | { page: string; start?: number; more?: string }
  | { offset: string; start?: number; more?: string }
  | ((page: Page) => NextPage | Promise<NextPage>);

export interface ServiceReadOptions extends ServiceOptions {
  /** HTTP: makes the request a POST. Text, bytes and `URLSearchParams` go as they are, and anything else as JSON. */
  body?: unknown;
  /** HTTP: how to find the next page. By default a `Link: rel="next"` header is followed. */
  paging?: Paging;
  /** HTTP: the query parameter that tells the server where `cursor` stands. */
  cursorParam?: string;
  /** Kafka: adds the columns `_key`, `_partition`, `_offset` and `_timestamp`, and a row for each deletion. */
  metadata?: boolean;
}

export interface ServiceWriteOptions extends ServiceOptions {
  /** HTTP: sends JSON arrays of up to this many rows, instead of a request a row. */
  batch?: number;
  /** HTTP: sends `{ [wrap]: … }` around each row or batch. */
  wrap?: string;
  /** Kafka: the full name of the Avro record. The default is made from the topic's. */
  schemaName?: string;
  /** Kafka: the largest batch that the topic takes. The default is 1,000,000. */
  maxMessageBytes?: number;
}
