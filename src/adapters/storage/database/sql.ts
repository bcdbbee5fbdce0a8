import type { Database as Connection, Statement } from "better-sqlite3";

/** Runs SQL on a connection. */
export class Sql {
  readonly #statements = new Map<string, Statement<unknown[]>>();

  constructor(protected readonly connection: Connection) {}

  /** A statement, prepared once. Its rows are arrays. */
  statement<Row = never>(sql: string): Statement<unknown[], Row> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      if (statement.reader) statement.raw();
      this.#statements.set(sql, statement);
    }
    return statement as Statement<unknown[], Row>;
  }

  /** The first column of a query's first row. */
  value<T>(sql: string, ...parameters: unknown[]): T | undefined {
    return this.statement<[T]>(sql).get(...parameters)?.[0];
  }

  exec(sql: string): void {
    this.connection.exec(sql);
  }

  transaction<T>(begin: "BEGIN" | "BEGIN IMMEDIATE", work: () => T): T {
    this.statement(begin).run();
    try {
      const value = work();
      this.statement("COMMIT").run();
      return value;
    } catch (thrown) {
      if (this.connection.inTransaction) this.exec("ROLLBACK");
      throw thrown;
    }
  }
}
