// The line below an answer or a transcript.
import { badge, element } from "./dom.js";

const REASONS = {
  low_confidence: "the local model was unsure",
  failed_tool_call: "the local model's call failed",
  too_long: "too long for the local model",
  unsupported_content: "the local model cannot read this",
  rule: "sent by a rule",
  complexity: "judged too hard",
  mode: "the router is in cloud mode",
};

const fact = (text, title = "") => element("span", { title }, text);

export const remark = (text) => element("p", { className: "remark" }, text);

export function fold(title, ...children) {
  return element("details", {}, element("summary", {}, title), ...children);
}

function confidence({ confidence, confidence_calibrated: isCalibrated, cloud_handoff: hasLeft }) {
  const meaning = isCalibrated ? "The chance that it is right" : "Not calibrated: it ranks answers, but is no probability";
  return fact(`${hasLeft ? "local confidence" : "confidence"} ${Math.round(100 * confidence)}%`, meaning);
}

function source({ source, heading, content }) {
  const name = element("strong", { title: source }, [source.split("/").at(-1), heading].filter(Boolean).join(": "));
  return element("blockquote", {}, name, element("p", { className: "text" }, content));
}

/** `facts` is a response's "nopal". */
export function describe(facts) {
  const isLocal = facts.answered_by === "device";
  const reason = facts.cloud_handoff_reason;
  const sources = facts.sources ?? [];
  return [
    isLocal ? badge("On device") : badge("Cloud", "cloud"),
    isLocal && fact(facts.backends.join(" + ")),
    facts.decode_tps > 0 && fact(`${facts.decode_tps.toFixed(0)} tokens/s`),
    facts.time_to_first_token_ms > 0 && fact(`first token in ${facts.time_to_first_token_ms.toFixed(0)} ms`),
    facts.duration > 0 && fact(`${((1000 * facts.duration) / facts.total_time_ms).toFixed(1)}× real time`),
    facts.confidence !== null && confidence(facts),
    reason && fact(REASONS[reason] ?? reason.replace("_", " ")),
    ...(facts.warnings ?? []).map(remark),
    sources.length > 0 && fold(`Sources (${sources.length})`, ...sources.map(source)),
  ].filter(Boolean);
}
