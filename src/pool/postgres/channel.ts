import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { batched } from "../../adapters/storage/batched.js";
import { texts } from "../../adapters/storage/postgres/arrays.js";
import { Connection } from "../../adapters/storage/postgres/connection.js";

/** A notification holds under 8,000 bytes. */
const PIECE_BYTES = 7900;
const RECONNECT_MS = 250;

const NOTIFY = { name: "belay_notify", text: "SELECT count(pg_notify($1, piece)) FROM unnest($2::text[]) piece" };

/** What a channel tells its user. */
export interface ChannelEvents<Message> {
  /** A message from another process, and a name for that process. */
  onMessage(message: Message, sender: string): void;
  /** The connection is back. Messages in both directions may have been lost. */
  onGap(): void;
}

/** Carries JSON of any size to all other processes of a pool, in the order sent, by `NOTIFY`. It stores nothing. */
export class Channel<Message> {
  readonly #sender = randomUUID().slice(0, 13);
  readonly #closing = new AbortController();
  #connection: Connection | undefined;
  #sent: Promise<unknown> | undefined;

  constructor(
    private readonly url: string,
    private readonly name: string,
    private readonly events: ChannelEvents<Message>,
  ) {}

  async connect(): Promise<void> {
    const connection = await Connection.open(this.url);
    // The pieces of one transaction arrive together. Each says how many more follow.
    let text = "";
    const onPiece = (piece: string) => {
      const [header = "", sender = "", left] = /^(\S+) (\d+) /.exec(piece) ?? [];
      if (sender === this.#sender) return;
      text += piece.slice(header.length);
      if (left !== "0") return;
      const messages: Message[] = JSON.parse(text);
      text = "";
      for (const message of messages) this.events.onMessage(message, sender);
    };
    await connection.listen(this.name, onPiece).catch((error) => connection.close().then(() => Promise.reject(error)));
    if (this.#closing.signal.aborted) return connection.close();
    this.#connection = connection;
    connection.onLost = () => void this.#reconnect();
  }

  /** While the connection is down, the message is dropped. */
  send(message: Message): void {
    this.#sent = this.#send(JSON.stringify(message));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#sent;
    await this.#connection?.close();
  }

  readonly #send = batched<string>(
    async (messages) => {
      const connection = this.#connection;
      if (!connection || connection.lost) return;
      // In ASCII, so that it can be cut anywhere.
      const text = `[${messages}]`.replace(
        /[\x7f-\uffff]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
      );
      const count = Math.ceil(text.length / PIECE_BYTES);
      const pieces = Array.from(
        { length: count },
        (_, at) => `${this.#sender} ${count - at - 1} ${text.slice(at * PIECE_BYTES, (at + 1) * PIECE_BYTES)}`,
      );
      // A loss is made known by connecting again.
      await connection.query(NOTIFY, [this.name, texts(pieces)]).catch((error) => connection.abandon(error));
    },
    { bytes: (message) => message.length, divisible: () => false },
  );

  async #reconnect(): Promise<void> {
    const { signal } = this.#closing;
    while (this.#connection?.lost && !signal.aborted) {
      await sleep(RECONNECT_MS, undefined, { signal })
        .then(() => this.connect())
        .catch(() => {});
    }
    if (!signal.aborted) this.events.onGap();
  }
}
