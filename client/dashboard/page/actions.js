// What an operator can do. Whatever moves a rig is confirmed first; stopping never is.
import { call, fetchReport, stopRig } from "./api.js";
import { button, choice, closeDialog, dialog, field, h, tell } from "./dom.js";
import { address, itemAddress, nameOf, number } from "./format.js";
import { findRig, lab, refreshLab } from "./lab.js";
import { notice } from "./parts.js";

const METHODS = [["", "Look-ahead (default)"], ["actor", "Actor alone"], ["pid", "Tuned PID"],
  ["esn-irl", "ESN integral RL"], ["neural-h2", "Neural H2"], ["twin", "Twin only"]];
const EXCITATIONS = [["AUTO", "Automatic"], ["STEPS", "Steps"], ["PRBS", "PRBS"], ["MULTISINE", "Multisine"], ["CHIRP", "Chirp"]];

const numeric = (name, properties) => h("input", { name, type: "number", step: "any", required: true, ...properties });
const check = (name, text, required) => h("label.check", h("input", { name, type: "checkbox", required }), text);
const span = ({ min, max }, unit) => `${number(min)} to ${number(max)} ${unit}`.trim();
const noteField = (value = "") => field("Note", h("input", { name: "note", value }));

function confirmation(rig) {
  const inputs = rig.signature.inputs.map((input) => `${input.name} (${span(input, input.unit)})`);
  return h(".notice.warning", h("p", h("strong", rig.name), ` will move: ${inputs.join(", ")}.`),
    check("confirm", "The rig is ready, and it is safe for it to move", true));
}

function durationField(rig, samples) {
  const value = Number((samples * rig.signature.period_s).toPrecision(3));
  return field("Duration (s)", numeric("duration", { value, min: rig.signature.period_s }));
}

async function startRun(rig, form, spec, request_id) {
  await call("Runs/Start", {
    request_id,
    rig: rig.name,
    spec: { duration_s: Number(form.get("duration")), ...spec },
    labels: { note: form.get("note") },
  });
  await refreshLab();
  location.hash = address("rig", rig.name);
}

export function record(rig) {
  const id = crypto.randomUUID();
  const content = [durationField(rig, 3000), field("Excitation", choice("kind", EXCITATIONS)), noteField(), confirmation(rig)];
  dialog(`Record ${rig.name}`, content, "Start recording",
    (form) => startRun(rig, form, { recording: { kind: form.get("kind") } }, id));
}

function referenceFields({ signature, tracks }, required) {
  return tracks.map((track, i) => {
    const { name, unit } = signature.outputs[track.output];
    const placeholder = "A setpoint, or an expression in t";
    return field(`Reference for ${name} (${span(track, unit)})`, h("input", { name: `reference${i}`, required, placeholder }));
  });
}

function references({ signature, tracks }, form) {
  return tracks.flatMap((track, i) => {
    const text = form.get(`reference${i}`).trim();
    const shape = Number.isFinite(Number(text)) ? { setpoint: Number(text) } : { expression: text };
    return text ? [{ output: signature.outputs[track.output].name, ...shape }] : [];
  });
}

// Rejected policies are not offered: overriding a verdict is left to the command line.
async function policyField(rig, { chosen, except }) {
  const page = await call("Models/ListPolicies", { rig: rig.name, outcome: "accepted", page_size: 200 });
  const models = page.models.filter(({ meta }) => meta.id !== except);
  if (chosen && !models.some(({ meta }) => meta.id === chosen.meta.id)) models.push(chosen);
  if (!models.length) throw new Error(`${rig.name} has no ${except ? "other " : ""}accepted policy yet. Train one on a recording.`);
  const options = models.map(({ meta, method }) => [meta.id, `${nameOf(meta)} (${method})`]);
  return field("Policy", choice("policy", options, chosen?.meta.id));
}

export async function deploy(rigName, policy) {
  const rig = findRig(rigName);
  if (!rig || rig.state === "OFFLINE") throw new Error(`The gateway of ${rigName} is not connected.`);
  const id = crypto.randomUUID();
  const content = [await policyField(rig, { chosen: policy }), referenceFields(rig, true), durationField(rig, 3000), noteField(), confirmation(rig)];
  dialog(`Deploy on ${rig.name}`, content, "Deploy",
    (form) => startRun(rig, form, { deployment: { policy: form.get("policy"), references: references(rig, form) } }, id));
}

function adjust(rig, title, content, change) {
  dialog(title, [content, confirmation(rig)], title, (form) => call("Runs/Adjust", { id: rig.run, change: change(form) }));
}

export const changeReferences = (rig) => adjust(rig, "Change reference", referenceFields(rig, rig.tracks.length === 1),
  (form) => ({ references: { references: references(rig, form) } }));

export const swapPolicy = async (rig, run) =>
  adjust(rig, "Swap policy", await policyField(rig, { except: run.policy }), (form) => ({ swap_policy: form.get("policy") }));

export const rollBack = (rig) =>
  adjust(rig, "Roll back", h("p", "The policy from before the last swap takes over."), () => ({ roll_back: true }));

export function resetFault(rig) {
  const content = [notice("bad", rig.fault?.message), h("p", "Resetting allows new runs. It starts none.")];
  dialog(`Reset ${rig.name}`, content, "Reset fault", () => call("Rigs/Reset", { rig: rig.name }).then(refreshLab));
}

export async function stop(rigs) {
  await Promise.all(rigs.map(({ name }) => stopRig(name).then(
    () => tell(`Stopped ${name}.`),
    (error) => tell(`${name} may still be running. ${error.message}`, true))));
  await refreshLab();
}

export const stoppable = () => lab.rigs.filter((rig) => rig.state === "RUNNING" || (rig.state === "OFFLINE" && rig.run));

// With several rigs running, some may be other people's.
export function chooseStop() {
  const rigs = stoppable();
  const one = (rig) => button(`Stop ${rig.name} (${rig.owner})`, () => stop([rig]).then(closeDialog), "stop");
  dialog("Stop which rig?", h(".stack", rigs.map(one)), "Stop all", () => stop(rigs));
}

export function train(sources) {
  const request_id = crypto.randomUUID();
  const content = [
    h("p.dim", `From ${sources.join(", ")}. Nothing moves.`),
    field("Method", choice("method", METHODS)),
    field("Settling time to aim for (s)", numeric("settling", { required: false, min: 0, placeholder: "As in the rig file" })),
    field("Name", h("input", { name: "name", placeholder: "Optional" })),
  ];
  dialog("Train", content, "Start training", async (form) => {
    const options = form.get("settling") ? { settling_time_s: form.get("settling") } : {};
    const spec = { sources, method: form.get("method"), options };
    const { jobs } = await call("Jobs/Create", { request_id, spec, labels: { name: form.get("name") } });
    location.hash = itemAddress(jobs[0].meta.id);
  });
}

export function label({ id, labels }) {
  const old = labels?.tags ?? [];
  const content = [
    field("Name", h("input", { name: "name", value: labels?.name ?? "" })),
    field("Tags, separated by commas", h("input", { name: "tags", value: old.join(", ") })),
    noteField(labels?.note),
  ];
  dialog(`Label ${id}`, content, "Save", async (form) => {
    const tags = form.get("tags").split(",").map((tag) => tag.trim()).filter(Boolean);
    const remove_tags = old.filter((tag) => !tags.includes(tag));
    await call("History/Label", { item: { id }, name: form.get("name"), note: form.get("note"), add_tags: tags, remove_tags });
    dispatchEvent(new Event("hashchange"));
  });
}

export async function saveReport(ids) {
  const href = URL.createObjectURL(new Blob([await fetchReport(ids)], { type: "text/html" }));
  h("a", { href, download: `${ids.join("_")}.html` }).click();
  URL.revokeObjectURL(href);
}
