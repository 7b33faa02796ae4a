import { type Print, standardPrint } from "../../read/printed.ts";

export const printMysql: Print = (value, type) =>
  type === "BOOLEAN" ? `${value}::TINYINT` : type === "FLOAT" ? `${value}::DOUBLE` : standardPrint(value, type);
