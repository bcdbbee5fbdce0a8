/** How messages are told apart: by `Content-Length` headers, or one a line. */
export type Framing = "headers" | "lines";

/** The most bytes that one message from the host may have. */
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
const MAX_HEADER_BYTES = 8192;
/** How much of a refused message is kept, to find its id. */
export const HEAD_BYTES = 512;

/** What a decoder finds in the input. */
export interface FrameSink {
  frame(body: Buffer): void;
  /** Bytes that make no message. `head` is how they start. */
  refuse(code: "message_too_large" | "bad_frame", message: string, head?: Buffer): void;
  /** The host speaks the other framing. */
  wrongFraming(spoken: Framing, message: string, head?: Buffer): void;
}

/** Cuts a stream of bytes into messages. After bytes that it refuses, it finds the next message. */
export interface Decoder {
  push(chunk: Buffer): void;
  end(): void;
}

export function encode(framing: Framing, json: string): string {
  if (framing === "headers") return `Content-Length: ${Buffer.byteLength(json)}\r\n\r\n${json}`;
  // Some languages' line readers end a line at these too.
  return `${json.replace(/[\u0085\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)}\n`;
}

export function createDecoder(framing: Framing, sink: FrameSink): Decoder {
  return framing === "headers" ? new HeaderDecoder(sink) : new LineDecoder(sink);
}

const NEWLINE = 10;
const TOO_LARGE = "A message is over the limit of 64 MiB. Send less at a time.";

/** The pieces of a message that is still arriving, joined only once. */
class Pieces {
  size = 0;
  #pieces: Buffer[] = [];

  add(piece: Buffer): void {
    if (piece.length > 0) this.#pieces.push(piece);
    this.size += piece.length;
  }

  take(most = this.size): Buffer {
    const [first, second] = this.#pieces;
    const whole = first && !second ? first.subarray(0, most) : Buffer.concat(this.#pieces, Math.min(most, this.size));
    this.#pieces = [];
    this.size = 0;
    return whole;
  }
}

class LineDecoder implements Decoder {
  readonly #line = new Pieces();
  #skipping = false;

  constructor(private readonly sink: FrameSink) {}

  push(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      const at = chunk.indexOf(NEWLINE, from);
      if (!this.#skipping) this.#line.add(chunk.subarray(from, at < 0 ? undefined : at));
      if (this.#line.size > MAX_MESSAGE_BYTES) {
        this.#skipping = true;
        this.sink.refuse("message_too_large", TOO_LARGE, this.#line.take(HEAD_BYTES));
      }
      if (at < 0) return;
      this.end();
      from = at + 1;
    }
  }

  end(): void {
    this.#skipping = false;
    const line = this.#line.take();
    const start = line.toString("utf8", 0, 32);
    if (/^\s*content-(length|type):/i.test(start)) {
      const advice = "Leave the headers out, or start the server without --framing lines.";
      this.sink.wrongFraming("headers", `Wrong framing: expected one message a line, but got a header. ${advice}`);
    } else if (start.trim() || line.toString().trim()) this.sink.frame(line);
  }
}

class HeaderDecoder implements Decoder {
  #line = "";
  /** Whether the line has been refused already. */
  #isJunk = false;
  /** From a header whose block has not ended. */
  #length: number | undefined;
  /** Bytes of the body that are still to come. */
  #missing = 0;
  #body: Pieces | "unseen" | "skipped" = "skipped";

  constructor(private readonly sink: FrameSink) {}

  push(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      from = this.#missing > 0 ? this.#readBody(chunk, from) : this.#readHeader(chunk, from);
    }
  }

  end(): void {
    const inBody = this.#missing > 0 && this.#body instanceof Pieces;
    if (inBody || this.#length !== undefined || (!this.#isJunk && this.#line.trim())) {
      this.sink.refuse("bad_frame", "The input ended in the middle of a message. Content-Length counts bytes.");
    }
  }

  #readBody(chunk: Buffer, from: number): number {
    const piece = chunk.subarray(from, from + this.#missing);
    this.#missing -= piece.length;
    if (this.#body instanceof Pieces) {
      this.#body.add(piece);
      if (this.#missing === 0) this.sink.frame(this.#body.take());
    } else if (this.#body === "unseen") {
      // It was refused at its header, but only now can the refusal name the request that waits for it.
      this.#body = "skipped";
      this.sink.refuse("message_too_large", TOO_LARGE, piece);
    }
    return from + piece.length;
  }

  #readHeader(chunk: Buffer, from: number): number {
    const at = chunk.indexOf(NEWLINE, from);
    const to = at < 0 ? chunk.length : at + 1;
    this.#line += chunk.toString("utf8", from, to);
    // Bare JSON need never end its line, so it is refused at its first character.
    if (!this.#isJunk && /^\s*[{[]/.test(this.#line)) {
      this.#isJunk = true;
      const advice = "Send a Content-Length header first, or start the server with --framing lines.";
      this.sink.wrongFraming("lines", `Wrong framing: got JSON with no header. ${advice}`, Buffer.from(this.#line));
    }
    if (this.#line.length > MAX_HEADER_BYTES) {
      this.#refuseLine();
      this.#line = this.#line.slice(-64);
    }
    if (at >= 0) this.#endLine(to < chunk.length);
    return to;
  }

  #endLine(hasMore: boolean): void {
    const line = this.#line.trim();
    // After a body that was longer than it said, the next header starts in the middle of a line.
    const header = /content-length:[ \t]*(\d+)$/i.exec(line);
    if (header ? header.index > 0 : line && !/^(?!content-length)[\w-]+:/i.test(line)) this.#refuseLine();
    if (header) this.#length = Number(header[1]);
    if (!line && this.#length !== undefined) this.#startBody(this.#length, hasMore);
    this.#line = "";
    this.#isJunk = false;
  }

  #startBody(length: number, hasMore: boolean): void {
    this.#length = undefined;
    this.#missing = length;
    this.#body = length > MAX_MESSAGE_BYTES ? "unseen" : new Pieces();
    if (length === 0) this.sink.frame(Buffer.alloc(0));
    if (this.#body === "unseen" && !hasMore) this.sink.refuse("message_too_large", TOO_LARGE);
  }

  #refuseLine(): void {
    const advice = 'A message is "Content-Length: N\\r\\n\\r\\n" and then N bytes, not characters.';
    if (!this.#isJunk) this.sink.refuse("bad_frame", `Expected a Content-Length header. ${advice}`);
    this.#isJunk = true;
  }
}
