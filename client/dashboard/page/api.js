// Calls to the server, through the bridge. Nothing streams: a browser has only six connections to
// share among all its tabs, so views poll, and only while they can be seen.

// The server said no, or could not be reached. Any other error is a fault of this page.
export class Refusal extends Error {}

// Storage belongs to this port alone, whereas a cookie would go to every local server.
export function keepSecret() {
  const secret = location.hash.match(/^#secret=(\w+)$/)?.[1];
  if (!secret) return;
  localStorage.setItem("secret", secret);
  history.replaceState(null, "", "#/");
}

async function post(path, body, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("secret")}` };
  const response = await fetch(path, { method: "POST", body, headers, ...options }).catch(() => null);
  const answer = response?.ok ? await response.json() : {
    error: (await response?.text()) || "“flyball ui” does not answer.",
  };
  if ("error" in answer) throw new Refusal(answer.error);
  return answer.result;
}

export const call = (method, request = {}) => post(`api/${method}`, JSON.stringify(request));

// Requests without credentials have connections of their own, so a stop never waits behind others.
export const stopRig = (rig) =>
  post("api/Rigs/Stop", JSON.stringify({ rig }), { credentials: "omit", priority: "high" });

export const fetchReport = (ids) => post("report", ids.join(","));

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Repeats `step` until it returns false or `signal` aborts. Outages are the top bar's to tell.
export async function poll(signal, ms, step) {
  while (!signal.aborted) {
    const started = performance.now();
    try {
      if (!document.hidden && (await step()) === false) return;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    // On a busy machine, views slow down and leave room for the rest.
    await sleep(Math.max(ms, Math.min(2 * (performance.now() - started), 2000)));
  }
}
