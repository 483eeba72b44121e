// Times in the reader's zone, which each one names.

import { all } from "./dom.js";

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const clock = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" };
const withoutYear = new Intl.DateTimeFormat(undefined, clock);
const withYear = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric" });
const exact = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric", second: "2-digit" });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function describe(at, style) {
  const seconds = (at - Date.now()) / 1000;
  if (style === "relative" && Math.abs(seconds) < 30 * 86400) {
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    if (unit) return relative.format(Math.trunc(seconds / size), unit);
    return seconds > 5 ? "in under a minute" : "just now";
  }
  return (Math.abs(seconds) < 182 * 86400 ? withoutYear : withYear).format(at);
}

export function showTimes(times) {
  for (const time of times) {
    const at = new Date(time.dateTime);
    if (Number.isNaN(at.getTime())) continue;
    time.title = exact.format(at);
    time.textContent = describe(at, time.className);
  }
}

// localise also tells the server the zone, where it is the one that counts days.
export function localise(page) {
  showTimes(all("time", page));
  for (const label of all(".reader", page)) label.classList.add("local");
  if (!zone || zone === "Etc/Unknown") return;
  for (const link of all("a[data-zoned]", page)) {
    const address = new URL(link.getAttribute("href"), location.href);
    address.searchParams.set("zone", zone);
    link.setAttribute("href", address.pathname + address.search);
  }
  for (const input of all('input[name="zone"][value=""]', page)) {
    input.value = zone;
    input.form.querySelector("[data-zone]").textContent = zone;
  }
}
