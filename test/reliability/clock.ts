// Time for a simulation: it moves on with each turn of the event loop, so a history always runs the same way.
export const TICK_MS = 25;

/** Runs `work` on a virtual clock. Rejects if it takes more than `maxTicks`, which means that something hangs. */
export async function onVirtualClock(maxTicks, work) {
  const real = { setTimeout, clearTimeout, setInterval, clearInterval };
  const [realNow, realRandom] = [Date.now, Math.random];
  const timers = new Set();
  let now = 1_800_000_000_000;
  let running = true;
  globalThis.setTimeout = (fire, ms = 0) => {
    const timer = { fire, at: now + ms, unref: () => timer };
    timers.add(timer);
    return timer;
  };
  globalThis.clearTimeout = (timer) => timers.delete(timer) || real.clearTimeout(timer);
  globalThis.setInterval = (fire, ms) => {
    const timer = setTimeout(() => {
      timers.add(Object.assign(timer, { at: now + ms }));
      fire();
    }, ms);
    return timer;
  };
  globalThis.clearInterval = globalThis.clearTimeout;
  Date.now = () => now;
  performance.now = () => now;
  const random = dice(1);
  Math.random = () => random.below(2 ** 30) / 2 ** 30;
  const stuck = new Promise((_, reject) => {
    const tick = (count) => {
      if (!running) return;
      if (count > maxTicks) return reject(new Error("Something hangs."));
      now += TICK_MS;
      for (const timer of timers) if (timer.at <= now && timers.delete(timer)) timer.fire();
      setImmediate(tick, count + 1);
    };
    setImmediate(tick, 0);
  });
  try {
    return await Promise.race([work(), stuck]);
  } finally {
    running = false;
    Object.assign(globalThis, real);
    Date.now = realNow;
    delete performance.now;
    Math.random = realRandom;
  }
}

export const ticks = (count) => new Promise((resolve) => setTimeout(resolve, count * TICK_MS));

/** Seeded choices. */
export function dice(seed) {
  let state = seed | 1;
  const below = (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
  return {
    below,
    oneIn: (odds) => below(odds) === 0,
    pick: (list) => list[below(list.length)],
    /** No time, a few microtasks or a few ticks: each uncovers other races. */
    async dawdle() {
      const roll = below(12);
      if (roll >= 9) await ticks(roll - 8);
      else for (let turn = 4; turn < roll; turn++) await undefined;
    },
  };
}
