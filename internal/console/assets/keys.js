import { all } from "./dom.js";
import { topOfView } from "./place.js";

function step(by) {
  const stops = all("[data-stop]");
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  const next = at < 0 ? stops.find((stop) => stop.getBoundingClientRect().top >= topOfView()) : stops[at + by];
  next?.focus();
}

const keys = {
  "/": () => document.getElementById("search").select(),
  "?": () => document.getElementById("keys").togglePopover(),
  j: () => step(1),
  k: () => step(-1),
  f: () => document.activeElement.closest(".message")?.querySelector(".fork-here").click(),
};
let previousKey = "";

export function onKey(event) {
  const { key, target } = event;
  const command = event.ctrlKey || event.metaKey;
  if (event.isComposing) return;
  if (target.matches("input, textarea, select")) {
    if (key === "Enter" && command && target.matches("textarea")) target.form.requestSubmit();
    if (key === "Escape") target.blur();
    return;
  }
  if (command || event.altKey) return;
  const section = previousKey === "g" && all("[data-key]").find((link) => link.dataset.key === key);
  previousKey = key;
  if (section) {
    section.click();
  } else if (keys[key]) {
    event.preventDefault();
    keys[key]();
  }
}
