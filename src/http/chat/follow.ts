// Runs in the browser, and imports nothing.

const BUSY_LOOK_MS = 100;
/** The server answers within 25 seconds, so a request that takes longer is on a dead connection. */
const SILENCE_MS = 40_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

/** What is needed of the AI SDK's `Chat`, from any of its UI packages. */
export interface FollowedChat {
  readonly id: string;
  readonly status: string;
  readonly error: Error | undefined;
  messages: { id: string; role: string; metadata?: unknown }[];
  sendMessage(): Promise<void>;
  resumeStream(): Promise<void>;
  clearError(): void;
}

/** Where the chat is served, as its transport has it. */
export interface FollowOptions {
  /** Default: "/api/chat". */
  api?: string;
  /** For headers or credentials of your own. */
  fetch?: typeof fetch;
  /** Shows only so many of the last prompts, with their replies. Default: all. */
  limit?: number;
  /** Hears each time that the history could not be had. It is tried again. */
  onError?(error: unknown): void;
}

/**
 * Keeps a `Chat` equal to its session. It loads the history, picks up a reply after a lost connection or a restart of
 * the server, and shows what happens elsewhere: in another tab, in the background, or after an approval. Returns the
 * function that stops it.
 */
export function followChat(chat: FollowedChat, options: FollowOptions = {}): () => void {
  const { api = "/api/chat", fetch: get = fetch, limit, onError, ...rest } = options;
  const [unknown] = Object.keys(rest);
  if (unknown) throw new TypeError(`followChat has no field \`${unknown}\`. It has api, fetch, limit, onError.`);
  const url = `${api.replace(/\/$/, "")}/${encodeURIComponent(chat.id)}?wait${limit ? `&limit=${limit}` : ""}`;
  const isBusy = () => chat.status === "submitted" || chat.status === "streaming";
  let isStopped = false;
  let request: AbortController | undefined;
  /** The version of the history that the chat shows, if it has done nothing since. */
  let etag: string | null = null;
  let hasBeenBusy = false;
  let seenError = chat.error;

  // A chat tells only its own framework of its changes, so it is looked at.
  const timer = setInterval(() => {
    if (!isBusy() && chat.error === seenError) return;
    hasBeenBusy = true;
    request?.abort();
  }, BUSY_LOOK_MS);

  async function sync(): Promise<void> {
    if (hasBeenBusy) etag = null;
    hasBeenBusy = false;
    seenError = chat.error;
    request = new AbortController();
    const shown = chat.messages.at(-1);
    const silence = setTimeout(request.abort.bind(request), SILENCE_MS);
    const asked = get(url, { signal: request.signal, headers: etag ? { "if-none-match": etag } : {} });
    const response = await asked.finally(() => clearTimeout(silence));
    if (response.status === 304) return;
    if (!response.ok) throw new Error(await response.text());
    const messages = (await response.json()) as FollowedChat["messages"];
    // What the chat has done meanwhile is newer than this.
    hasBeenBusy ||= isBusy() || chat.messages.at(-1) !== shown;
    if (hasBeenBusy || isStopped) return;
    etag = response.headers.get("etag");
    await show(messages);
  }

  async function show(messages: FollowedChat["messages"]): Promise<void> {
    const last = chat.messages.at(-1);
    const isUnsent = chat.error && last?.role === "user" && !messages.some(({ id }) => id === last.id);
    chat.messages = isUnsent ? [...messages, last] : messages;
    const { status } = (messages.findLast(({ role }) => role === "assistant")?.metadata ?? {}) as { status?: string };
    if (!isUnsent && status !== "failed") chat.clearError();
    // `fetch` fails with a TypeError. The message's id makes it safe to send again; a refusal is left for the user to see.
    const next = isUnsent
      ? chat.error instanceof TypeError && chat.sendMessage()
      : status === "running" && chat.resumeStream();
    if (!next) return;
    await next;
    hasBeenBusy = true;
    await pause(chat.error ? 2 * FIRST_RETRY_MS : BUSY_LOOK_MS);
  }

  (async () => {
    for (let retryMs = FIRST_RETRY_MS; !isStopped; ) {
      try {
        await (isBusy() ? pause(BUSY_LOOK_MS) : sync());
        retryMs = FIRST_RETRY_MS;
      } catch (error) {
        if (request?.signal.aborted) continue;
        onError?.(error);
        await pause(retryMs * (0.5 + Math.random()));
        retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
      }
    }
  })();

  return () => {
    isStopped = true;
    clearInterval(timer);
    request?.abort();
  };
}

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
