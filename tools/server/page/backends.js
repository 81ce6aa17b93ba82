import { call } from "./api.js";
import { $, badge, element, faint, listItem, reporting } from "./dom.js";

const COLOURS = 5;
const PHASES = { prefill: "Prefill: reading the input", decode: "Decode: writing the output" };

/** Neighbours with the same backend and reason. */
function runsOf(layers) {
  const runs = [];
  for (const { layer, backend, reason } of layers) {
    const run = runs.at(-1);
    if (run?.backend === backend && run.reason === reason) run.last = layer;
    else runs.push({ first: layer, last: layer, backend, reason });
  }
  return runs;
}

function lane(name, layers, colourOf) {
  const cells = layers.map(({ layer, backend, reason }) => {
    return element("span", backend === name ? { className: "runs", title: `${layer}: ${reason}` } : {});
  });
  return [element("span", {}, name), element("div", { className: `lane ${colourOf(name)}` }, ...cells)];
}

/** The picture, and below it the same in words. */
function drawPhase(title, layers, colourOf) {
  const names = [...new Set(layers.map(({ backend }) => backend))];
  const ends = [layers[0], layers.at(-1)].map(({ layer }) => element("span", {}, layer));
  const lanes = names.flatMap((name) => lane(name, layers, colourOf));
  const axis = element("div", { className: "ends faint" }, ...ends);
  const picture = element("div", { className: "lanes", ariaHidden: "true" }, ...lanes, axis);
  const reasons = runsOf(layers).map(({ first, last, backend, reason }) => {
    const swatch = element("span", { className: `swatch ${colourOf(backend)}` });
    const place = element("strong", {}, `${first === last ? first : `${first} to ${last}`} on ${backend}`);
    return element("li", {}, swatch, place, `: ${reason}`);
  });
  const list = element("ul", { className: "reasons" }, ...reasons);
  return element("div", { className: "card" }, element("h3", {}, title), picture, list);
}

async function showPlan() {
  const model = $("plan-model").value;
  $("plan").replaceChildren();
  if (!model) return;
  const plan = await call("GET", `nopal/plan/${encodeURIComponent(model)}`);
  if (model !== $("plan-model").value) return;
  const names = [...new Set([...plan.decode, ...plan.prefill].map(({ backend }) => backend))];
  const colourOf = (name) => `colour-${names.indexOf(name) % COLOURS}`;
  const phases = Object.entries(PHASES).filter(([phase]) => plan[phase].length > 0);
  $("plan").replaceChildren(...phases.map(([phase, title]) => drawPhase(title, plan[phase], colourOf)));
}

export async function showBackends({ backends, threads, version }) {
  const items = backends.map(({ name, available, description, reason }) => {
    return listItem(name, [faint(description ?? reason)], available ? badge("Available") : badge("Unavailable", "off"));
  });
  $("backend-list").replaceChildren(...items);
  $("about").textContent = `Nopal ${version}, on ${threads} ${threads === 1 ? "thread" : "threads"}`;
  await showPlan();
}

$("plan-model").onchange = reporting(showPlan);
