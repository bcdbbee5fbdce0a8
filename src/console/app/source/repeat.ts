/**
 * Runs `work` again and again, with a pause between, until the returned function is called. It stops while the tab is
 * hidden, since a browser has only six connections to a server for all its tabs.
 */
export function repeat(work: (signal: AbortSignal) => Promise<unknown>, pauseMs: () => number): () => void {
  let turn = new AbortController();
  let timer: ReturnType<typeof setTimeout>;
  const halt = () => {
    turn.abort();
    clearTimeout(timer);
  };
  const start = () => {
    halt();
    turn = new AbortController();
    const { signal } = turn;
    void work(signal)
      .catch(() => {})
      .then(() => {
        if (!signal.aborted && !document.hidden) timer = setTimeout(start, pauseMs());
      });
  };
  const stopped = new AbortController();
  document.addEventListener("visibilitychange", () => (document.hidden ? halt() : start()), stopped);
  addEventListener("online", start, stopped);
  start();
  return () => {
    stopped.abort();
    halt();
  };
}
