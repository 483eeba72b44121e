// What has been typed into a form outlasts Back, a reload and a sign-in that has lapsed. It stays in this tab.

import { all, idOf } from "./dom.js";

const fields = (form) => all("textarea, select, input:not([type=hidden])", form);
const keyOf = (form) => `${location.pathname}${location.search} ${idOf(form)}`;
const draftOf = (form) => JSON.stringify(fields(form).map((field) => [field.name, field.value]));

function store(key, text) {
  try {
    sessionStorage.setItem(key, text);
  } catch {
    // The storage is full, and the form works without it.
  }
}

function fill(form, draft) {
  const values = new Map(JSON.parse(draft ?? "[]"));
  for (const field of fields(form).filter(({ name }) => values.has(name))) {
    field.value = values.get(field.name);
    if (field.selectedIndex < 0) field.selectedIndex = 0; // the choice is no longer offered
  }
}

export function keepDrafts() {
  // A form that was sent is kept for one page more, in case that is the same form after a sign-in.
  const sentKey = (form) => `sent ${idOf(form)}`;
  for (const form of all("form[data-draft]")) {
    const served = draftOf(form);
    fill(form, sessionStorage.getItem(sentKey(form)) ?? sessionStorage.getItem(keyOf(form)));
    if (draftOf(form) !== served) store(keyOf(form), draftOf(form));
  }
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("sent ")) sessionStorage.removeItem(key);

  addEventListener("input", ({ target: { form } }) => form?.matches("[data-draft]") && store(keyOf(form), draftOf(form)));
  addEventListener("submit", ({ target: form }) => {
    if (!form.matches("[data-draft]")) return;
    sessionStorage.removeItem(keyOf(form));
    store(sentKey(form), draftOf(form));
  });
}
