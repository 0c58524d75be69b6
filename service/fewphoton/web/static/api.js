// Every request to the service goes through here.

const RETRY_MS = 1000;
const NO_ANSWER = "The service does not answer. Check that it is running, and the network.";

/** `status` is the HTTP status, or 0 when nothing answered. `fields` are those of the request that are wrong. */
export class ApiError extends Error {
  constructor(message, status, fields = []) {
    super(message);
    Object.assign(this, { status, fields });
  }
}

export const unfinished = (work) => ["queued", "running", "waiting"].includes(work.status);

/** "?a=1" from the values that are not empty. A list repeats its name. */
export function search(query = {}) {
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

const url = (path, query) => `api/v1${path}${search(query)}`;

/** The path of a record, from the kind that its id starts with. */
export function pathOf(id) {
  if (!/^[a-z]+-[\w-]+$/.test(id)) throw new ApiError(`“${id}” is not the id of a record.`, 404);
  return `/${id.split("-")[0].replace(/y$/, "ie").replace(/ch$/, "che")}s/${id}`;
}

const session = new EventTarget();
export const whenSignedOut = (act) => session.addEventListener("out", act);

async function send(method, path, { body, query, signal } = {}) {
  const json = body && !(body instanceof FormData);
  const content = json ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const reply = await fetch(url(path, query), { method, signal, ...content }).catch(() => {
    throw new ApiError(NO_ANSWER, 0);
  });
  if (reply.ok) return reply;
  if (reply.status === 401) session.dispatchEvent(new Event("out"));
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(
    problem.detail ?? `The service answered with status ${reply.status}.`,
    reply.status,
    problem.fields,
  );
}

const json = async (...request) => (await send(...request)).json();
export const get = (path, query, signal) => json("GET", path, { query, signal });
export const post = (path, body, query) => json("POST", path, { body, query });
export const put = (path, body) => json("PUT", path, { body });
export const patch = (id, body) => json("PATCH", pathOf(id), { body });
export const remove = (path) => send("DELETE", path);
export const record = async (id) => get(pathOf(id));
export const list = async (path, query) => (await get(path, { limit: 1000, ...query })).items;
export const newest = async (path, query) => (await list(path, { limit: 1, ...query }))[0];
export const cancel = (id) => post(`${pathOf(id)}/cancel`);

/** Only these can be changed. */
export const newestLibraries = async (query) =>
  (await list("/libraries", query)).filter((one) => one.newest_id === one.id);

/** An alignment would hold the instrument for minutes. An operator who asks for something else has done with it. */
export async function endAlignment() {
  await Promise.all((await list("/alignments", { status: "running" })).map(({ id }) => cancel(id)));
}

/** Fetched and not linked to, so that a refusal shows in words and is never saved as the file. */
export async function file(path, query) {
  const reply = await send("GET", path, { query });
  const name = /filename="?([^";]+)/.exec(reply.headers.get("Content-Disposition"))?.[1];
  return new File([await reply.blob()], name ?? "export");
}

export const floats = async (path, query, signal) =>
  new Float32Array(await (await send("GET", path, { query, signal })).arrayBuffer());

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const openStreams = new Set();

/** A stream whose cable was pulled stays silent for ever. Broken, it is opened again by whoever follows it. */
export const breakStreams = () => openStreams.forEach((close) => close());

/** Hand on each server-sent event. Resolves when the stream ends or breaks, or `onEvent` returns true. */
export function stream(path, query, signal, onEvent) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const source = new EventSource(url(path, query));
    const close = () => {
      source.close();
      openStreams.delete(close);
      signal.removeEventListener("abort", close);
      resolve();
    };
    openStreams.add(close);
    signal.addEventListener("abort", close);
    source.onerror = close;
    source.onmessage = (event) => onEvent(JSON.parse(event.data)) === true && close();
  });
}

/** Show work now and whenever it changes, through lost connections. Resolves with the last state seen. */
export async function follow(work, signal, show = () => {}) {
  const take = (changed) => {
    work = changed;
    show(work);
    return !unfinished(work);
  };
  if (!signal.aborted) take(work);
  while (unfinished(work) && !signal.aborted) {
    await stream(`${pathOf(work.id)}/events`, {}, signal, take);
    if (unfinished(work) && !signal.aborted) await pause(RETRY_MS);
  }
  return work;
}

/** The finished record of work that a later step needs. */
export async function finished(work, signal, show) {
  const ended = await follow(work, signal, show);
  if (ended.status !== "done") throw new ApiError(ended.error || "It was stopped before it finished.", 409);
  return ended;
}
