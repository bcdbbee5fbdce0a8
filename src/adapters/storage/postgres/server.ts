import { batched } from "../batched.js";
import { Connection, isRefusalOfRow } from "./connection.js";
import { indexReader } from "./log-index.js";
import { Owner } from "./owner.js";
import { Reconnecting } from "./reconnecting.js";
import { readStates, SessionLog, type State } from "./session-log.js";

/** A new connection costs the server several times what a short run does, so idle ones are kept for a moment. */
const KEPT_MS = 1000;

/** By URL, since an application may make a store for each session. */
const servers = new Map<string, Server>();

/** All that this process has open to one database: a connection for its writes, and one for its reads. */
export class Server {
  readonly owner = new Reconnecting<Owner>((previous) => Owner.connect(this.url, previous));
  readonly #reader = new Reconnecting(async () => ({ connection: await Connection.open(this.url) }));
  readonly index = indexReader((statement, values) => this.read((connection) => connection.query(statement, values)));
  readonly stateOf = batched<SessionLog, State>((logs) => this.read((connection) => readStates(connection, logs)), {
    divisible: isRefusalOfRow,
  });
  #holders = 0;
  #closing: NodeJS.Timeout | undefined;

  /** Its connections stay open, and keep the process alive, until every holder has called `release`. */
  static hold(url: string): Server {
    const server = servers.get(url) ?? new Server(url);
    servers.set(url, server);
    if (server.#holders++ === 0) {
      clearTimeout(server.#closing);
      for (const connection of server.#connections) connection.keepProcessAlive(true);
    }
    return server;
  }

  private constructor(readonly url: string) {}

  release(): void {
    if (--this.#holders > 0) return;
    for (const connection of this.#connections) connection.keepProcessAlive(false);
    this.#closing = setTimeout(() => {
      servers.delete(this.url);
      for (const connection of this.#connections) void connection.close();
    }, KEPT_MS).unref();
  }

  /** Removes a session. False if there was none, or with `idleSince` if a request waits or it was written after that. */
  delete(id: string, idleSince?: number): Promise<boolean> {
    return this.owner.use((owner) => owner.delete(new SessionLog(id, this.index), idleSince));
  }

  /** Runs `work`, which must be safe to repeat. */
  read<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.#reader.use(({ connection }) => work(connection));
  }

  get #connections(): Connection[] {
    return [this.owner, this.#reader].flatMap(({ current }) => current?.connection ?? []);
  }
}
