// A page stays readable only while its sign-in lasts, in any tab and after Back.

const tabs = new BroadcastChannel("stemma");

function leave() {
  document.title = "Stemma";
  document.body.replaceChildren();
  location.replace(`/login?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

// checkSignIn reports whether the server says that the sign-in holds. If it says not, the page goes.
export async function checkSignIn() {
  const response = await fetch("/status").catch(() => undefined);
  if (response?.status === 401) leave();
  if (!response?.ok) return false;
  const waiting = await response.text();
  document.getElementById("waiting")?.replaceChildren(waiting === "0" ? "" : waiting);
  return true;
}

// announceSignOut is for the sign-in page. It has the other tabs ask, as they may be signed in still.
export const announceSignOut = () => tabs.postMessage("check");

export function watchSignIn() {
  document.getElementById("sign-out").addEventListener("submit", () => {
    sessionStorage.clear();
    tabs.postMessage("forget drafts");
  });
  tabs.addEventListener("message", ({ data }) => (data === "check" ? checkSignIn() : sessionStorage.clear()));
  document.addEventListener("visibilitychange", () => document.hidden || checkSignIn());
  setInterval(() => document.hidden || checkSignIn(), 15_000);

  // A browser may keep a page whole for Back, whatever its headers say.
  addEventListener("pagehide", () => document.body.classList.add("concealed"));
  addEventListener("pageshow", async ({ persisted }) => {
    if (!persisted) return;
    if (await checkSignIn()) document.body.classList.remove("concealed");
    else leave();
  });
}
