// Queries that build on each other. Try: kirke pipelines/queries.ts --alpha 5 --print result
import { param, sql } from "kirke";

export const alpha = param({ default: 1 });
export const beta = param({ default: 2 });

const alphas = sql`select 0 as idx, ${alpha} as alpha`;
const betas = sql`select 0 as idx, ${beta} as beta`;
const gammas = sql`select idx, alpha + beta as gamma from ${alphas} join ${betas} using (idx)`;
const deltas = sql`select idx, gamma + alpha as delta from ${gammas} join ${alphas} using (idx)`;
const epsilons = sql`select idx, gamma + delta as epsilon from ${gammas} join ${deltas} using (idx)`;

export const result = sql`
  select gamma + delta + epsilon as total
  from ${gammas} join ${deltas} using (idx) join ${epsilons} using (idx)`;
