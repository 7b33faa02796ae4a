#!/usr/bin/env kirke
// Reshapes a legacy MySQL schema (fixtures/legacy-crm.mysql.sql) into an existing Postgres one (fixtures/crm.postgres.sql).
// Running it again changes nothing.
import { param, read, sql, write } from "kirke";

export const from = param({ description: "the legacy database, such as mysql://host/crm" });
export const to = param({ description: "the new database, such as postgres://host/crm" });

const oldOrders = sql`select *, lower(trim(CustMail)) as email from ${read(from, { table: "tbl_order" })}`;
const oldLines = read(from, { table: "tbl_order_line" });

// Postgres numbers the customers, and `returning` hands those numbers on.
export const customers = write(
  sql`select email, arg_max(CustName, Placed) as name from ${oldOrders} group by email order by email`,
  to,
  {
    table: "customers",
    mode: "merge",
    key: "email",
    returning: ["id", "email"],
  },
);

// A dry run stores no customers, so it has no numbers to join on, and previews only them.
const orders = sql`
  select o.OrderNo as id, c.id as customer_id, o.Placed as placed_at, o.Shipped as shipped_on,
    case o.Stat when 'N' then 'new' when 'S' then 'shipped' when 'X' then 'cancelled' end as status
  from ${oldOrders} o join ${customers} c using (email)`;

const orderLines = sql`
  select OrderNo as order_id, Pos as position, Article as article, Qty as quantity, PriceCents * 0.01 as price
  from ${oldLines}`;

// One transaction, parents first, each table merged on its primary key.
export const loaded = write({ order_lines: orderLines, orders }, to, { mode: "merge" });
