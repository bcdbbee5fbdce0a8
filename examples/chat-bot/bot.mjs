import { AgentHarness } from "belay-harness";

/**
 * A chat bot with one lane for each thread. Threads run side by side, and the messages of one are answered in order.
 * Chat services deliver a message again when they get no answer, so its id is the `runId`: it is run only once.
 */
export async function startBot({ session, model, post }) {
  const { harness, suspended } = await AgentHarness.create({
    session,
    model,
    systemPrompt: "You are a helpful colleague.",
  });
  const answer = (lane, outcome) => post(lane.name, outcome.error?.message ?? outcome.text);

  // What each thread is busy with, starting with whatever the last process left unfinished.
  const work = new Map(suspended.map((lane) => [lane.name, lane.resume().then((outcome) => answer(lane, outcome))]));

  function onMessage({ thread, id, text }) {
    const respond = async () => {
      const lane = harness.lanes().includes(thread) ? harness.lane(thread) : await harness.createLane(thread);
      await answer(lane, await lane.prompt(text, { runId: id }));
    };
    const done = (work.get(thread) ?? Promise.resolve()).then(respond, respond);
    work.set(thread, done);
    return done;
  }

  return { onMessage, stop: () => harness.close() };
}
