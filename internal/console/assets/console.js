// What the console adds to pages that work without it: local times, keys, and live transcripts.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Times

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function describeTime(at, style) {
  const seconds = (at - Date.now()) / 1000;
  if (style === "relative" && Math.abs(seconds) < 30 * 86400) {
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    if (unit) return relative.format(Math.trunc(seconds / size), unit);
    return seconds > 5 ? "in under a minute" : "just now";
  }
  const year = at.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return at.toLocaleString(undefined, { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

function showTimes(times) {
  for (const time of times) {
    time.title = time.dateTime;
    time.textContent = describeTime(new Date(time.dateTime), time.className);
  }
}

// Keys

function step(by) {
  const stops = all("[data-stop]");
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  const next = at < 0 ? stops.find((stop) => stop.getBoundingClientRect().top > 60) : stops[at + by];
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

function onKey(event) {
  const { key, target } = event;
  const command = event.ctrlKey || event.metaKey;
  if (target.matches("input, textarea, select")) {
    if (key === "Enter" && command) target.form.requestSubmit();
    if (key === "Escape") target.blur();
    return;
  }
  if (command || event.altKey || !document.getElementById("keys")) return;
  const section = previousKey === "g" && all("[data-key]").find((link) => link.dataset.key === key);
  previousKey = key;
  if (section) {
    section.click();
  } else if (keys[key]) {
    event.preventDefault();
    keys[key]();
  }
}

// Live transcripts. The server answers with the whole page once the session has
// changed, and only the parts that differ are replaced, so folds and focus stay.

const served = new WeakMap(); // each part's HTML as it came

function patch(region, fresh) {
  const old = new Map([...region.children].map((part) => [part.id, part]));
  const parts = [...fresh.children].map((part) => {
    const before = old.get(part.id);
    if (served.get(before) === part.outerHTML) return before;
    served.set(part, part.outerHTML);
    if (before?.open) part.open = true;
    showTimes(all("time", part));
    return part;
  });
  for (const part of old.values()) if (!parts.includes(part)) part.remove();
  parts.forEach((part, i) => region.children[i] === part || region.insertBefore(part, region.children[i] ?? null));
}

function update(page) {
  const end = () => document.getElementById("end");
  const { top } = end().getBoundingClientRect();
  const watching = top > 0 && top < innerHeight;
  for (const region of all("[data-patch]")) patch(region, page.getElementById(region.id));
  if (watching) end().scrollIntoView({ block: "nearest" });
}

const visible = () => new Promise((resolve) => (document.hidden ? document.addEventListener("visibilitychange", resolve, { once: true }) : resolve()));

async function follow(address) {
  const status = document.getElementById("live");
  const say = (text) => {
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("on", text === "Live");
  };
  // A browser has six connections to a host, so a hidden tab gives its own back.
  let request;
  document.addEventListener("visibilitychange", () => document.hidden && request?.abort());
  for (say("Live"); address; await pause(250)) {
    await visible();
    request = new AbortController();
    try {
      const response = await fetch(address, { signal: request.signal, redirect: "manual" });
      if (response.type === "opaqueredirect") return say("Signed out. Reload to go on.");
      if (response.status === 404) return say("This session has been deleted.");
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      update(page);
      address = page.getElementById("transcript").dataset.live;
      say("Live");
    } catch {
      if (request.signal.aborted) continue;
      say("Reconnecting…");
      await pause(3000);
    }
  }
}

for (const part of all("[data-patch] > *")) served.set(part, part.outerHTML);
showTimes(all("time"));
setInterval(() => showTimes(all("time.relative")), 30_000);
document.addEventListener("keydown", onKey);
const live = document.querySelector("[data-live]");
if (live) follow(live.dataset.live);
