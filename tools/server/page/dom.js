export const $ = (id) => document.getElementById(id);

/** Strings among the children become text, never markup. Those that are false or empty are left out. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const badge = (text, kind = "") => element("span", { className: `badge ${kind}` }, text);
export const faint = (text) => element("p", { className: "faint" }, text);

/** An entry of a list: a name with something at its side, and lines below them. */
export function listItem(name, lines, side) {
  const head = element("div", { className: "row" }, element("h3", { className: "grow" }, name), side);
  return element("li", {}, head, ...lines);
}

export function showProblem(message) {
  $("problem").textContent = message;
}

/** Wraps a handler, so that its failure is shown. */
export function reporting(handler) {
  return async (...values) => {
    showProblem("");
    try {
      await handler(...values);
    } catch (error) {
      if (error.name !== "AbortError") showProblem(error.message);
    }
  };
}

/** Gives `take` the files that are chosen through a button, or dropped on a zone. */
export function acceptFiles({ button, input, zone }, take) {
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length > 0) take([...input.files]);
    input.value = "";
  };
  zone.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("is-drop-target");
  };
  zone.ondragleave = () => zone.classList.remove("is-drop-target");
  zone.ondrop = (event) => {
    zone.ondragleave();
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  };
}
