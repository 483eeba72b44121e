// Live pages. The server answers with the whole page once something has changed.

import { all, idOf, morph } from "./dom.js";
import { goToEnd, isAtEnd, markOutline, placesInView, returnTo } from "./place.js";
import { checkSignIn } from "./signin.js";
import { localise } from "./times.js";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const visible = () => new Promise((resolve) => (document.hidden ? document.addEventListener("visibilitychange", resolve, { once: true }) : resolve()));
const transcript = (page = document) => page.getElementById("transcript");
const isFollowing = () => Boolean(transcript()) && isAtEnd() && !document.getElementById("later");
const approvals = () => all(".approval").map(idOf);

function update(main, page, following) {
  const [places, entries, asked] = [placesInView(), Number(transcript()?.dataset.entries), approvals()];
  localise(page);
  document.title = page.title;
  document.getElementById("waiting").textContent = page.getElementById("waiting").textContent;
  morph(main, page.getElementById("main"));
  if (following) goToEnd();
  else returnTo(places);
  markOutline();

  if (asked.some((id) => !document.getElementById(id))) {
    // Another approval may have moved under the pointer.
    for (const button of all(".approval button")) {
      button.inert = true;
      setTimeout(() => (button.inert = false), 800);
    }
  }
  if (following || !transcript()) return;
  if (approvals().some((id) => !asked.includes(id))) showCue("A tool call waits for your answer ↓");
  else if (Number(transcript().dataset.entries) > entries) showCue("New entries ↓");
}

function showCue(text) {
  const cue = document.getElementById("cue");
  cue.textContent = text;
  cue.hidden = false;
}

function watchCue() {
  const cue = document.getElementById("cue");
  cue.addEventListener("click", () => (document.getElementById("later") ? location.assign(transcript().dataset.finish) : goToEnd()));
  addEventListener("scroll", () => (cue.hidden ||= isFollowing()), { passive: true });
}

class Gone extends Error {}

async function load(address, signal) {
  const response = await fetch(address, { signal, redirect: "manual" });
  if (response.status === 404) throw new Gone();
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export async function follow(main) {
  const say = (text) => (document.getElementById("live").textContent = text);
  // A browser has six connections to a host, so a hidden tab gives its own back.
  let request;
  document.addEventListener("visibilitychange", () => document.hidden && request?.abort());
  watchCue();
  for (; main.dataset.live; await pause(250)) {
    await visible();
    request = new AbortController();
    try {
      let page = await load(main.dataset.live, request.signal);
      if (isFollowing() && page.getElementById("later")) {
        // More has come than a page holds. Whoever is at the end goes on to the new end.
        const end = await load(transcript(page).dataset.finish, request.signal);
        if (isFollowing()) page = end;
      }
      update(main, page, isFollowing());
      say("");
    } catch (error) {
      if (error instanceof Gone) return say("This session has been deleted.");
      if (request.signal.aborted) continue;
      await checkSignIn();
      say("Reconnecting…");
      await pause(3000);
    }
  }
}
