import { chat, events } from "./api.js";
import { $, acceptFiles, badge, element, reporting } from "./dom.js";
import { describe } from "./facts.js";
import { served } from "./models.js";

const LONGEST_CONTEXT = 8192;

let running = new AbortController();
let transcript = "";

/** Stops the work before. */
function restart() {
  running.abort();
  running = new AbortController();
  return running.signal;
}

function showSegment({ start, text, cloud_handoff: hasLeft }) {
  const time = new Date(1000 * start).toISOString().slice(start < 3600 ? 14 : 11, 19);
  const words = element("p", {}, text, " ", hasLeft && badge("Cloud", "cloud"));
  $("transcript").append(element("time", {}, time), words);
}

const transcribe = reporting(async ([file]) => {
  const signal = restart();
  for (const id of ["transcript", "transcript-facts", "summary"]) $(id).replaceChildren();
  $("summary-controls").hidden = true;
  $("recording-state").textContent = `Transcribing ${file.name}…`;
  const form = new FormData();
  const fields = { model: $("speech-model").value, language: $("language").value.trim(), stream: true, file };
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  try {
    for await (const event of events("v1/audio/transcriptions", form, signal)) {
      if (event.type === "transcript.text.delta") {
        showSegment(event.nopal);
      } else {
        transcript = event.text;
        $("transcript-facts").append(...describe(event.nopal));
      }
    }
  } catch (error) {
    if (!signal.aborted) $("recording-state").textContent = `${file.name} was not transcribed.`;
    throw error;
  }
  $("recording-state").textContent = transcript ? file.name : `${file.name} holds no speech.`;
  $("summary-controls").hidden = !transcript;
});

/** Into parts of up to `most` bytes, between sentences where it can. */
function split(text, most) {
  if (new Blob([text]).size <= most) return [text];
  const half = Math.floor(text.length / 2);
  const startOf = (granularity) => new Intl.Segmenter([], { granularity }).segment(text).containing(half).index;
  const middle = startOf("sentence") || startOf("word") || half;
  return [...split(text.slice(0, middle), most), ...split(text.slice(middle), most)];
}

/** A long text is summarised in parts, and then those summaries are. It never goes to the cloud. */
async function summarise(text, model, signal) {
  const context = Math.min(served.find(({ id }) => id === model)?.nopal.context ?? Infinity, LONGEST_CONTEXT);
  const options = { model, max_tokens: Math.ceil(Math.min(context / 8, 400)), router: { mode: "local" }, rag: false };
  const parts = split(text, 1.5 * context);
  const summaries = [];
  for (const part of parts) {
    const content = `Here is what was said in a recording.\n\n${part}\n\nSummarize it in one paragraph, in its own language.`;
    const label = parts.length > 1 ? `Part ${summaries.length + 1} of ${parts.length}: ` : "";
    const show = (all) => signal.aborted || ($("summary").textContent = label + all);
    summaries.push((await chat({ ...options, messages: [{ role: "user", content }] }, show, signal)).text);
  }
  const joined = summaries.join("\n");
  if (parts.length > 1 && joined.length < text.length) return summarise(joined, model, signal);
  $("summary").textContent = joined;
}

$("summarise").onclick = reporting(async () => {
  const signal = restart();
  Object.assign($("summary"), { textContent: "Working…", ariaBusy: "true" });
  try {
    await summarise(transcript, $("summary-model").value, signal);
  } catch (error) {
    if (!signal.aborted) $("summary").textContent = "";
    throw error;
  } finally {
    $("summary").ariaBusy = "false";
  }
});

acceptFiles({ button: $("choose-audio"), input: $("audio-file"), zone: $("drop-zone") }, transcribe);
