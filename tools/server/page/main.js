import "./captions.js";
import "./chat.js";
import "./recording.js";
import { showBackends } from "./backends.js";
import { reporting } from "./dom.js";
import { refresh } from "./models.js";

const showView = reporting(async () => {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find(({ hash }) => hash === location.hash) ?? links[0];
  const name = current.hash.slice(1);
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.dataset.view !== name;
  const status = await refresh();
  if (name === "backends") await showBackends(status);
});

addEventListener("hashchange", showView);
showView();
