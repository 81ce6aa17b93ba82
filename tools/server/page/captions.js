import { call } from "./api.js";
import { $, reporting } from "./dom.js";

// Half a minute, which is within the server's limit.
const MOST_BLOCKS_AT_ONCE = 300;

let isListening = false;
// The stream stays open a little longer, for its last words.
let isOpen = false;

/** Gives `take` each block of samples, and returns a function that stops. */
async function openMicrophone(take) {
  if (!navigator.mediaDevices) throw new Error("A browser gives its microphone only to localhost and to HTTPS.");
  const media = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1 } }).catch((error) => {
    throw new Error(`The microphone cannot be used: ${error.message}`);
  });
  // Not every browser resamples a microphone, so the worklet does, behind two filters.
  const context = new AudioContext();
  await context.audioWorklet.addModule("microphone.js");
  const lowPass = () => new BiquadFilterNode(context, { frequency: 7000, Q: -3 });
  const worklet = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
  worklet.port.onmessage = ({ data }) => take(data);
  context.createMediaStreamSource(media).connect(lowPass()).connect(lowPass()).connect(worklet);
  return () => {
    for (const track of media.getTracks()) track.stop();
    context.close();
  };
}

function show({ confirmed, pending }) {
  if (confirmed) $("confirmed").append(confirmed);
  $("pending").textContent = pending;
}

function setListening(value) {
  isListening = value;
  $("listen").textContent = value ? "Stop listening" : "Start listening";
  $("level").hidden = !value;
}

/** One request at a time, with all that was heard meanwhile. */
async function caption(path) {
  const blocks = [];
  const stop = await openMicrophone((block) => {
    if (isListening) blocks.push(block);
    $("level").value = Math.sqrt(Math.max(...block) / 32767);
  });
  try {
    while (isListening || blocks.length > 0) {
      if (blocks.length > 0) show(await call("POST", path, new Blob(blocks.splice(0, MOST_BLOCKS_AT_ONCE))));
      else await new Promise((resolve) => setTimeout(resolve, 50));
    }
  } finally {
    stop();
  }
}

const listen = reporting(async () => {
  $("confirmed").replaceChildren();
  const options = { model: $("speech-model").value, language: $("language").value.trim() || null };
  const path = `nopal/captions/${(await call("POST", "nopal/captions", options)).id}`;
  try {
    await caption(path);
  } finally {
    show(await call("DELETE", path));
  }
});

$("listen").onclick = async () => {
  if (isOpen) return setListening(false);
  isOpen = true;
  setListening(true);
  await listen();
  setListening(false);
  isOpen = false;
};
