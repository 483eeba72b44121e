// Where the reader is on a page: at its opening, through live changes, and after Back or a reload.

import { all, idOf } from "./dom.js";

// topOfView is where the bars that stay on the screen end.
export const topOfView = () => Math.max(0, ...all(".bar, .session-header").map((bar) => bar.getBoundingClientRect().bottom));

export const isAtEnd = () => document.documentElement.scrollHeight - innerHeight - scrollY < 48;

export const goToEnd = () => scrollTo(0, document.documentElement.scrollHeight);

// placesInView lists the parts on the screen, each with how far down it is.
export function placesInView() {
  const from = topOfView();
  return all("#transcript > [id]:not(.pinned, .pager), .work")
    .map((part) => ({ id: idOf(part), box: part.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > from && box.top < innerHeight)
    .map(({ id, box }) => ({ id, top: box.top }));
}

// returnTo puts the first of some places that is still there back where it was.
export function returnTo(places) {
  const place = places.find(({ id }) => document.getElementById(id));
  if (place) scrollBy(0, document.getElementById(place.id).getBoundingClientRect().top - place.top);
  return Boolean(place);
}

function openAtTheRightPlace() {
  // A link to the page's own address keeps its state too, but asks for the end.
  const saved = performance.getEntriesByType("navigation")[0]?.type === "navigate" ? null : history.state;
  if (saved?.places) {
    for (const id of saved.unfolded) document.getElementById(id)?.setAttribute("open", "");
    if (saved.atEnd) return goToEnd();
    if (returnTo(saved.places)) return;
    // So much has been appended that the page no longer has the place.
    const entry = saved.places.find(({ id }) => /^e\d+$/.test(id))?.id.slice(1);
    const id = new URLSearchParams(location.search).get("id");
    if (entry && document.querySelector("[data-opens-at-end]")) return location.replace(`/session?${new URLSearchParams({ id, entry })}#found`);
  }
  const found = document.querySelector(".target mark");
  if (found) {
    // After the browser's own jump to the fragment.
    addEventListener("load", () => requestAnimationFrame(() => found.scrollIntoView({ block: "center" })));
  } else if (location.hash) {
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
  } else if (document.querySelector("[data-opens-at-end]")) {
    goToEnd();
  }
}

export function keepPlace() {
  openAtTheRightPlace();
  const question = document.querySelector(".recipes [aria-current]");
  if (question) question.closest("aside").scrollTop = question.offsetTop - question.parentNode.offsetTop - 80;
  if (!document.getElementById("transcript")) return;
  history.scrollRestoration = "manual";
  const save = () => {
    const unfolded = all("#transcript > details[open]").map((fold) => fold.id);
    history.replaceState({ places: placesInView(), unfolded, atEnd: isAtEnd() && !document.getElementById("later") }, "");
  };
  let timer;
  const saveSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(save, 300);
  };
  addEventListener("scroll", saveSoon, { passive: true });
  addEventListener("toggle", saveSoon, true);
  addEventListener("click", (event) => event.target.closest("a, button") && save());
  addEventListener("popstate", ({ state }) => state?.places && returnTo(state.places)); // Back, after a jump within the page
  addEventListener("scroll", markOutline, { passive: true });
}

// markOutline shows which prompt the reader is under, and keeps that in the outline's view.
export function markOutline() {
  const list = document.querySelector("#outline ol");
  if (!list?.offsetParent) return;
  const entries = placesInView().filter(({ id }) => /^e\d+$/.test(id));
  const seq = Number((isAtEnd() ? entries.at(-1) : entries[0])?.id.slice(1));
  const links = all("a", list);
  const current = links.findLast((link) => Number(link.dataset.seq) <= seq) ?? links[0];
  if (!current || current.ariaCurrent) return;
  for (const link of links) link.ariaCurrent = link === current ? "true" : null;
  if (!list.matches(":hover")) list.scrollTop = current.offsetTop - list.offsetTop - list.clientHeight / 2;
}
