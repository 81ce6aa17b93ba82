// The queue of files to transcribe. Each has a row with its progress, and becomes a transcript once it can be read.
import { StoppableRequest } from "../common/api.js";
import { $, element, iconButton, setProgress } from "../common/dom.js";
import { failure } from "../common/facts.js";
import { onChoose } from "../common/files.js";
import { formatClock } from "../common/format.js";
import { describeProblem, isBadInput, reporting, reworded } from "../common/problems.js";
import { isListening } from "./captions.js";
import { followTranscript, isShown, speechOptions, transcripts } from "./speech.js";

// Subtitles are cut into cues at the times of the words.
const FIELDS = {
  stream: "true",
  progress: "true",
  response_format: "verbose_json",
  "timestamp_granularities[]": "word",
};

let queue = Promise.resolve();

/** @param {Failure} error */
function explain(error) {
  if (!isBadInput(error)) return reworded(error, "It could not be transcribed.");
  const { details = "" } = error;
  if (/speakers/.test(details))
    return reworded(error, "It has only one channel, so telling its speakers apart needs the speaker model.");
  return reworded(
    error,
    /language|English/.test(details)
      ? "This model does not know the chosen language."
      : "It is not a recording that can be read.",
  );
}

class Recording {
  #file;
  #options = { ...speechOptions(), ...($("speakers").checked && { speakers: "true" }) };
  #request = new StoppableRequest();
  #onStart;
  /** @type {Transcript | undefined} */
  #transcript;
  #seconds = 0;
  #state = element("span", { className: "faint" }, "Waiting");
  #bar = element("progress", { value: 0 });
  #row = element("li");

  /**
   * @param {File} file
   * @param {(transcript: Transcript) => void} onStart
   */
  constructor(file, onStart) {
    this.#file = file;
    this.#onStart = onStart;
    this.#bar.ariaLabel = `Progress of ${file.name}`;
    const stop = element(
      "button",
      { className: "small", ariaLabel: `Stop ${file.name}`, onclick: () => this.#stop() },
      "Stop",
    );
    this.#draw([this.#state, stop], this.#bar);
    $("recordings").append(this.#row);
  }

  async transcribe() {
    if (this.#request.isStopping) return;
    this.#state.textContent = "Reading";
    setProgress(this.#bar);
    const form = new FormData();
    for (const [name, value] of Object.entries({ ...FIELDS, ...this.#options })) form.append(name, value);
    form.append("file", this.#file);
    /** @type {Outcome} */
    const outcome = await this.#request
      .stream("v1/audio/transcriptions", form, (event) => this.#take(event))
      .then(
        (end) => ({ end }),
        (error) => failure(explain(error)),
      );
    if (outcome.end === "done") this.#start(); // silence has no segment that would have started it
    if (this.#transcript) {
      transcripts.jobs.delete(this.#transcript.id);
      transcripts.save(Object.assign(this.#transcript, outcome));
    }
    this.#finish(outcome);
  }

  /** @param {TranscriptionEvent} event */
  #take(event) {
    if (event.type === "nopal.progress") return this.#showProgress(event.done, event.total);
    const transcript = this.#start();
    if (event.type === "transcript.text.delta") {
      transcript.segments.push(event.nopal);
    } else {
      transcript.gaps = event.nopal.gaps ?? [];
      // A stopped transcription has read further than it has transcribed.
      transcript.facts =
        event.type === "transcript.text.done" ? event.nopal : { ...event.nopal, duration: this.#seconds };
    }
    transcripts.saveSoon(transcript);
  }

  /**
   * @param {number} done
   * @param {number} total
   */
  #showProgress(done, total) {
    this.#seconds = done;
    setProgress(this.#bar, done, total);
    this.#state.textContent = formatClock(done) + (total > 0 ? ` of ${formatClock(total)}` : "");
  }

  #start() {
    if (this.#transcript) return this.#transcript;
    this.#transcript = transcripts.add({ title: this.#file.name, model: this.#options.model, segments: [], gaps: [] });
    transcripts.jobs.set(this.#transcript.id, this.#request);
    this.#onStart(this.#transcript);
    return this.#transcript;
  }

  #stop() {
    this.#request.stop();
    this.#remove();
  }

  /**
   * A row stays if it has something to say: an error, or the way to a transcript that is not open.
   * @param {Outcome} outcome
   */
  #finish({ end, error }) {
    const dismiss = iconButton("close", `Dismiss ${this.#file.name}`, () => this.#remove());
    if (error) {
      const onclick = () => {
        this.#remove();
        transcribeFiles([this.#file]);
      };
      this.#draw(
        [element("button", { className: "small", onclick }, "Try again"), dismiss],
        element("div", { role: "alert" }, describeProblem(error)),
      );
    } else if (this.#transcript && end === "done" && !isShown(this.#transcript)) {
      const properties = {
        href: `#speech/${this.#transcript.id}`,
        ariaLabel: `Open ${this.#file.name}`,
        onclick: () => this.#remove(),
      };
      this.#draw([element("a", properties, "Open"), dismiss]);
    } else {
      this.#remove();
    }
  }

  /**
   * @param {Node[]} side
   * @param {Node[]} below
   */
  #draw(side, ...below) {
    const name = element("span", { className: "grow name", title: this.#file.name }, this.#file.name);
    this.#row.replaceChildren(element("div", { className: "row" }, name, ...side), ...below);
  }

  #remove() {
    if (this.#row.contains(document.activeElement)) $("choose-audio").focus();
    this.#row.remove();
  }
}

/** One file at a time. Only the first that can be read is opened, so that the others do not disturb its reader. */
export const transcribeFiles = reporting((/** @type {File[]} */ files) => {
  let hasOpened = false;
  const onStart = (/** @type {Transcript} */ transcript) => {
    if (!hasOpened && !isListening()) followTranscript(transcript);
    hasOpened = true;
  };
  for (const file of files) {
    const recording = new Recording(file, onStart);
    queue = queue.then(() => recording.transcribe());
  }
});

onChoose($("choose-audio"), $("audio-file"), transcribeFiles);
