/** Options for HTTP, S3 and Kafka. */
export interface ServiceReadOptions {
  headers?: Readonly<Record<string, string>>;
}

export interface ServiceWriteOptions {
  headers?: Readonly<Record<string, string>>;
}

export const serviceReadOptionNames: readonly (keyof ServiceReadOptions)[] = ["headers"];
export const serviceWriteOptionNames: readonly (keyof ServiceWriteOptions)[] = ["headers"];
