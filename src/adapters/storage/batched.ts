import { setImmediate } from "node:timers";

const MOST_CALLS = 1000;
const MOST_BYTES = 8 * 1024 * 1024;
/** A smaller batch is not worth dividing. */
const LEAST_TO_OVERLAP = 32;

/** How calls may be grouped. */
export interface BatchOptions<Input> {
  /** About how many bytes a call adds to its batch. */
  bytes?(input: Input): number;
  /** Whether a batch that failed so has left nothing behind, and may have failed for the sake of one call. */
  divisible(error: unknown): boolean;
  /** Never has two batches under way. */
  isSerial?: boolean;
  /** The most calls in one batch. */
  mostCalls?: number;
}

interface Call<Input, Output> {
  input: Input;
  resolve(output: Output): void;
  reject(error: unknown): void;
}

/**
 * Turns a function of many inputs into a function of one. Calls that are made in one turn of the event loop, or while a
 * batch is under way, go together. `run` gives an output for each input, in order, or none at all. A large batch goes as
 * two halves, so that this process can work on the answers to one while the other is with the database.
 */
export function batched<Input, Output = void>(
  run: (inputs: Input[]) => Promise<readonly Output[] | undefined>,
  { bytes, divisible, isSerial, mostCalls = MOST_CALLS }: BatchOptions<Input>,
): (input: Input) => Promise<Output> {
  const waiting: Call<Input, Output>[] = [];
  let running = 0;
  let scheduled = false;

  const canStart = () =>
    running === 0 ? waiting.length > 0 : !isSerial && running === 1 && waiting.length >= LEAST_TO_OVERLAP / 2;

  function schedule(): void {
    if (scheduled || !canStart()) return;
    scheduled = true;
    setImmediate(() => {
      scheduled = false;
      while (canStart()) void start(take());
    });
  }

  function take(): Call<Input, Output>[] {
    const halve = !isSerial && running === 0 && waiting.length >= LEAST_TO_OVERLAP;
    const most = Math.min(mostCalls, halve ? Math.ceil(waiting.length / 2) : waiting.length);
    let count = 0;
    for (let size = 0; count < most && size < MOST_BYTES; count++) {
      size += bytes?.((waiting[count] as Call<Input, Output>).input) ?? 0;
    }
    return waiting.splice(0, count);
  }

  async function start(calls: Call<Input, Output>[]): Promise<void> {
    running++;
    await answer(calls);
    running--;
    schedule();
  }

  async function answer(calls: Call<Input, Output>[]): Promise<void> {
    try {
      const outputs = await run(calls.map((call) => call.input));
      for (const [at, call] of calls.entries()) call.resolve(outputs?.[at] as Output);
    } catch (error) {
      if (calls.length > 1 && divisible(error)) {
        await answer(calls.slice(0, calls.length >> 1));
        await answer(calls.slice(calls.length >> 1));
      } else for (const call of calls) call.reject(error);
    }
  }

  return (input) =>
    new Promise((resolve, reject) => {
      waiting.push({ input, resolve, reject });
      schedule();
    });
}
