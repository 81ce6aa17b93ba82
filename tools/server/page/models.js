import { call } from "./api.js";
import { $, badge, element, faint, listItem, reporting, showProblem } from "./dom.js";

/** The entries of /v1/models. */
export let served = [];

const rows = new Map();
let nextLook;

const formatBytes = (bytes) => (bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(2)} GB`);
const formatCount = (count) => (count < 1e9 ? `${Math.round(count / 1e6)}M` : `${(count / 1e9).toFixed(1)}B`);

function fillChoices() {
  const idsOf = (kind) => served.filter(({ nopal }) => !kind || nopal.kind === kind).map(({ id }) => id);
  for (const select of document.querySelectorAll("select[data-kind]")) {
    const ids = idsOf(select.dataset.kind);
    const chosen = select.value;
    if (ids.join() === [...select.options].map(({ value }) => value).join()) continue;
    select.replaceChildren(...ids.map((id) => new Option(id, id, false, id === chosen)));
  }
  for (const notice of document.querySelectorAll("[data-without]")) {
    notice.hidden = idsOf(notice.dataset.without).length > 0;
  }
}

function showServed() {
  const items = served.map(({ id, nopal: { kind, family, bytes, context, loaded } }) => {
    const facts = [kind, family, formatBytes(bytes), context && `${context.toLocaleString()} tokens`].filter(Boolean);
    return listItem(id, [faint(facts.join(" · "))], loaded ? badge("Loaded") : badge("Not loaded", "off"));
  });
  $("served").replaceChildren(...(items.length > 0 ? items : [element("li", {}, faint("None yet."))]));
}

/** Made once and then updated, so that its button keeps the focus. */
function rowOf({ id, name, task, parameters, license, checked, note }) {
  if (rows.has(id)) return rows.get(id);
  const row = {
    button: element("button"),
    ready: badge("On this device"),
    bar: element("progress", { ariaLabel: `Progress of ${name}` }),
    words: faint(""),
  };
  const facts = [task, `${formatCount(parameters)} weights`, license, `checked with ${checked}`];
  const lines = [element("p", {}, note), faint(facts.join(" · ")), row.bar, row.words];
  $("catalog").append(listItem(name, lines, element("div", {}, row.button, row.ready)));
  rows.set(id, row);
  return row;
}

function progressInWords({ stage, done, total }) {
  if (!total) return `${stage}…`;
  return `${stage}: ${Math.floor((100 * done) / total)}%${stage === "downloading" ? ` of ${formatBytes(total)}` : ""}`;
}

function showEntry(entry, download) {
  const { button, ready, bar, words } = rowOf(entry);
  const own = download?.model === entry.id ? download : {};
  const isRunning = own.state === "running";
  ready.hidden = isRunning || entry.served_as === null;
  button.hidden = !ready.hidden;
  button.disabled = download?.state === "running" && !isRunning;
  button.textContent = isRunning ? "Cancel" : "Download";
  button.ariaLabel = `${button.textContent} ${entry.name}`;
  button.onclick = reporting(async () => {
    await (isRunning ? call("DELETE", "nopal/download") : call("POST", "nopal/download", { model: entry.id }));
    await refresh();
  });
  bar.hidden = !isRunning;
  if (own.total) bar.value = own.done / own.total;
  else bar.removeAttribute("value");
  words.textContent = isRunning ? progressInWords(own) : (own.error ?? "");
  words.classList.toggle("error", own.state === "failed");
}

/** Shows the models and the catalog, again and again while a download runs. Returns the server's status. */
export async function refresh() {
  const status = await call("GET", "nopal/status");
  served = (await call("GET", "v1/models")).data;
  fillChoices();
  showServed();
  for (const entry of status.catalog) showEntry(entry, status.download);
  clearTimeout(nextLook);
  if (status.download?.state === "running") {
    nextLook = setTimeout(() => refresh().catch((error) => showProblem(error.message)), 500);
  }
  return status;
}
