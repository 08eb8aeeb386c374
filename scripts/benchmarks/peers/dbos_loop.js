// The `loop` workload on DBOS: turns on its queue, 10 ms polls, a pool of 20.
// Arguments: the database's address, how many runs to time one at a time, and how many with 200 in flight.

// @ts-check
const { DBOS } = require("@dbos-inc/dbos-sdk");

const IN_FLIGHT = 200;
const POLL = { pollingIntervalMs: 10 };
/** @type {Map<string, number>} */
const mergesStarted = new Map();

/** @type {<T>(name: string, result: () => T) => Promise<T>} */
const step = (name, result) => DBOS.runStep(async () => result(), { name });

const turn = DBOS.registerWorkflow(/** @param {string} subtask */ (subtask) => step("turn", () => subtask), { name: "turn" });

/** @type {(subtasks: string[]) => Promise<boolean>} */
async function round(subtasks) {
  const handles = [];
  for (const subtask of subtasks) handles.push(await DBOS.startWorkflow(turn, { queueName: "turns" })(subtask));
  for (const handle of handles) await handle.getResult(POLL);
  await step("assemble", () => "tree");
  return step("gate", () => subtasks.length === 1);
}

const run = DBOS.registerWorkflow(
  async () => {
    if (!(await round(["a", "b", "c", "d"]))) await round(["a"]);
    await DBOS.setEvent("card", "tree");
    if (!(await DBOS.recv("review", 600))) throw new Error("no approval came");
    await step("merge", () => void mergesStarted.set(String(DBOS.workflowID), performance.now()));
  },
  { name: "run" },
);

/** @type {() => Promise<[number, number]>} */
async function oneRun() {
  const started = performance.now();
  const handle = await DBOS.startWorkflow(run)();
  await DBOS.getEvent(handle.workflowID, "card", 600);
  const approved = performance.now();
  await DBOS.send(handle.workflowID, true, "review");
  await handle.getResult(POLL);
  return [performance.now() - started, Number(mergesStarted.get(handle.workflowID)) - approved];
}

/** @type {(count: number, atOnce: number) => Promise<[number, number][]>} */
async function runs(count, atOnce) {
  /** @type {[number, number][]} */
  const times = [];
  const oneAfterAnother = async () => {
    while (count-- > 0) times.push(await oneRun());
  };
  await Promise.all(Array.from({ length: atOnce }, oneAfterAnother));
  return times;
}

/** @type {(url: string, alone: number, together: number) => Promise<void>} */
async function main(url, alone, together) {
  DBOS.setConfig({ name: "loop", systemDatabaseUrl: url, systemDatabasePoolSize: 20, logLevel: "error", notificationCoalesceMs: 1 });
  await DBOS.launch();
  await DBOS.registerQueue("turns", { minPollingIntervalMs: 10 });
  await runs(IN_FLIGHT, IN_FLIGHT);
  const times = await runs(alone, 1);
  const started = performance.now();
  await runs(together, IN_FLIGHT);
  const runs_per_second = (together / (performance.now() - started)) * 1000;
  console.log(JSON.stringify({ run_ms: times.map((time) => time[0]), approval_ms: times.map((time) => time[1]), runs_per_second }));
  await DBOS.shutdown();
}

main(process.argv[2], Number(process.argv[3]), Number(process.argv[4]));
