export interface DatabaseServer {
  url: string;
  port: number;
  query(url: string, sql: string): Promise<string[][]>;
  freshDatabase(name?: string): Promise<string>;
}

interface Servers {
  postgres: DatabaseServer;
  mysql: DatabaseServer;
  kafka: { address: string; url(topic: string): string; kcat(args: string[]): Promise<Buffer> };
  s3: { env: Record<string, string>; url(key: string): string };
  redis: { url: string };
}

const starters: Record<keyof Servers, [name: string, options?: object]> = {
  postgres: ["startPostgres", { durable: true }],
  mysql: ["startMysql", { durable: true, settings: { "local-infile": 1 } }],
  kafka: ["startKafka"],
  s3: ["startS3"],
  redis: ["startRedis"],
};

const running = new Map<string, Promise<{ stop(): unknown }>>();

/** One of the tests' throw-away servers, started on first use. The databases flush to disk as they do by default. */
export function server<K extends keyof Servers>(kind: K): Promise<Servers[K]> {
  const [name, options] = starters[kind];
  if (!running.has(kind))
    running.set(
      kind,
      import(`../test/servers/${kind}.ts`).then((module) => module[name](options)),
    );
  return running.get(kind) as Promise<never>;
}

export async function stopServers(): Promise<void> {
  for (const started of running.values()) await (await started).stop();
  running.clear();
}
