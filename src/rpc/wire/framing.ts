/** How messages are told apart: by `Content-Length` headers, or one a line. */
export type Framing = "headers" | "lines";

/** The most bytes that one message from the host may have. */
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
/** How much of a refused message is kept, to find its id. */
export const HEAD_BYTES = 512;
const MAX_HEADER_BYTES = 8192;
const [NEWLINE, BRACE] = [0x0a, 0x7b];

const TOO_LARGE = "A message is over the limit of 64 MiB. Send less at a time.";
const NO_HEADER = 'Expected "Content-Length: N\\r\\n\\r\\n" and then N bytes, not characters.';

export function encode(framing: Framing, json: string): string {
  if (framing === "headers") return `Content-Length: ${Buffer.byteLength(json)}\r\n\r\n${json}`;
  // Some languages' line readers end a line at these too.
  return `${json.replace(/[\u0085\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)}\n`;
}

/** The framing of an input that starts with this text, if it shows one. */
export function framingOf(start: string): Framing | undefined {
  return /^\s*[{[]/.test(start) ? "lines" : /^\s*content-/i.test(start) ? "headers" : undefined;
}

/** Cuts a stream of bytes into messages. What it refuses, it skips to the end of the line or the body. */
export class Decoder {
  /** The line or body that is arriving, or undefined while one is skipped. */
  #pieces: Buffer[] | undefined = [];
  #size = 0;
  /** From a header whose block has not ended. */
  #length: number | undefined;
  /** Bytes of the body that are still to come. */
  #missing = 0;

  constructor(
    private readonly framing: Framing,
    private readonly take: (message: Buffer) => void,
    private readonly refuse: (code: "message_too_large" | "bad_frame", message: string, head?: Buffer) => void,
  ) {}

  push(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      const isBody = this.#missing > 0;
      const piece = chunk.subarray(from, isBody ? from + this.#missing : chunk.indexOf(NEWLINE, from) + 1 || undefined);
      from += piece.length;
      if (isBody) this.#missing -= piece.length;
      this.#add(piece, isBody || this.framing === "lines");
      if (isBody ? this.#missing === 0 : piece.at(-1) === NEWLINE) this.#finish(isBody);
    }
    // No body has come with the header, so the refusal cannot wait to learn its id.
    if (this.#size === 0 && this.#missing > MAX_MESSAGE_BYTES) this.refuse("message_too_large", TOO_LARGE);
  }

  end(): void {
    if (this.#missing === 0) this.#finish(false);
    else if (this.#pieces && this.#missing <= MAX_MESSAGE_BYTES)
      this.refuse("bad_frame", `The input ended in the middle of a message. ${NO_HEADER}`);
  }

  #add(piece: Buffer, isMessage: boolean): void {
    this.#size += piece.length;
    this.#pieces?.push(piece);
    if (!this.#pieces || this.#size + this.#missing <= (isMessage ? MAX_MESSAGE_BYTES : MAX_HEADER_BYTES)) return;
    if (isMessage) this.refuse("message_too_large", TOO_LARGE, Buffer.concat(this.#pieces, HEAD_BYTES));
    else this.refuse("bad_frame", NO_HEADER);
    this.#pieces = undefined;
  }

  #finish(isBody: boolean): void {
    const whole = this.#pieces?.length === 1 ? this.#pieces[0] : this.#pieces && Buffer.concat(this.#pieces);
    this.#pieces = [];
    this.#size = 0;
    if (!whole) return;
    if (!isBody && this.framing === "headers") this.#readHeader(whole.toString().trim());
    else if (isBody || whole[0] === BRACE || whole.length > HEAD_BYTES || whole.toString().trim()) this.take(whole);
  }

  #readHeader(line: string): void {
    const length = /content-length:[ \t]*(\d+)$/i.exec(line)?.[1];
    if (length) this.#length = Number(length);
    else if (!line) [this.#missing, this.#length] = [this.#length ?? 0, undefined];
    else if (!/^(?!content-length)[\w-]+:/i.test(line)) this.refuse("bad_frame", NO_HEADER);
  }
}
