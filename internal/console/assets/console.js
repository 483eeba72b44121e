// What the console adds to pages that work without it.

import { all } from "./dom.js";
import { keepDrafts } from "./drafts.js";
import { onKey } from "./keys.js";
import { follow } from "./live.js";
import { keepPlace, markOutline } from "./place.js";
import { announceSignOut, watchSignIn } from "./signin.js";
import { localise, showTimes } from "./times.js";

const main = document.getElementById("main");

if (main.matches(".login-page")) {
  announceSignOut();
} else {
  // A page that answers a form becomes an ordinary one, which Back and a reload can show.
  if (main.dataset.address) history.replaceState(null, "", main.dataset.address);
  localise(document);
  setInterval(() => showTimes(all("time.relative")), 30_000);
  document.addEventListener("keydown", onKey);
  watchSignIn();
  keepDrafts();
  keepPlace();
  markOutline();
  if (main.dataset.live) follow(main);
}
