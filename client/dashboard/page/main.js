// The top bar, and which page the address asks for.
import { chooseStop, stop, stoppable } from "./actions.js";
import { Refusal, keepSecret } from "./api.js";
import { closeDialog, fill, h } from "./dom.js";
import { followLab, lab, mayOperate, onLab } from "./lab.js";
import { empty } from "./parts.js";
import { datasetsPage, jobsPage, policiesPage, runsPage } from "./pages/lists.js";
import { rigPage, rigsPage } from "./pages/rigs.js";
import { comparePage, datasetPage, runPage } from "./pages/runs.js";
import { jobPage, policyPage, twinPage } from "./pages/training.js";

// Each is page({ root, signal, key, query }), beside its entry in the menu. `signal` aborts on leaving.
const PAGES = new Map(Object.entries({
  rigs: [rigsPage, "rigs"],
  rig: [rigPage, "rigs"],
  runs: [runsPage, "runs"],
  run: [runPage, "runs"],
  compare: [comparePage, "runs"],
  datasets: [datasetsPage, "datasets"],
  dataset: [datasetPage, "datasets"],
  jobs: [jobsPage, "jobs"],
  job: [jobPage, "jobs"],
  policies: [policiesPage, "policies"],
  policy: [policyPage, "policies"],
  twin: [twinPage, "policies"],
}));

const $ = (selector) => document.querySelector(selector);
let visit = new AbortController();
let rigInView = null;

function showBar() {
  const all = stoppable();
  const inView = all.filter((rig) => rig.name === rigInView);
  const rigs = inView.length ? inView : all;
  Object.assign($("#stop"), {
    textContent: rigs.length === 1 ? `Stop ${rigs[0].name}` : rigs.length ? "Stop…" : "Stop",
    disabled: !rigs.length || !mayOperate(),
    title: !mayOperate() ? "Your role cannot stop a rig" : rigs.length ? "" : "Nothing is running",
    onclick: rigs.length === 1 ? () => stop(rigs) : chooseStop,
  });
  $("#user").textContent = lab.user ? `${lab.user.user} · ${lab.user.role.toLowerCase()}` : "";
  Object.assign($("#outage"), { hidden: !lab.outage, textContent: `What you see is not live. ${lab.outage}` });
  document.body.classList.toggle("stale", Boolean(lab.outage));
}

async function showPage() {
  keepSecret();
  visit.abort();
  visit = new AbortController();
  closeDialog();
  const [path, query] = location.hash.slice(2).split("?");
  const [name, escapedKey = ""] = path.split("/");
  const [page, section] = PAGES.get(name) ?? PAGES.get("rigs");
  for (const entry of document.querySelectorAll("nav a")) {
    entry.ariaCurrent = entry.hash === `#/${section}` ? "page" : null;
  }
  const root = h(".page");
  fill($("main"), root);
  try {
    const key = decodeURIComponent(escapedKey);
    rigInView = name === "rig" ? key : null;
    document.title = key ? `${key} · Flyball` : "Flyball";
    showBar();
    await page({ root, signal: visit.signal, key, query: new URLSearchParams(query) });
  } catch (error) {
    fill(root, empty("This cannot be shown", error.message));
    if (!(error instanceof Refusal)) throw error;
  }
}

const always = new AbortController().signal;
keepSecret();
await followLab(always);
onLab(always, showBar);
addEventListener("hashchange", showPage);
showPage();
