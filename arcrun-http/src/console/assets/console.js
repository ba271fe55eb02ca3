// Keeps a page up to date by fetching it again, and changes only what differs. Every page also works without this.

const SHORTEST_PAUSE_MS = 200;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const STYLES = {
  full: { dateStyle: "medium", timeStyle: "medium" },
  clock: { timeStyle: "short" },
  day: { month: "short", day: "numeric" },
};
const root = document.documentElement;
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto", style: "short" });
/** Ends the watch of the page that is shown. */
let watching = new AbortController();

/** @param {ParentNode} page */
function localizeTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at.getTime() - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    const style = STYLES[time.dataset.style];
    time.title = at.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
    if (style) time.textContent = at.toLocaleString(undefined, style);
    else time.textContent = unit ? relative.format(Math.round(seconds / size), unit) : "just now";
  }
}

/**
 * Makes a node like another. What a viewer has typed, ticked, unfolded or focused stays.
 * @param {Node} shown
 * @param {Node} fresh
 * @param {boolean} isRefresh
 */
function morph(shown, fresh, isRefresh) {
  if (!(shown instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.isEqualNode(fresh) && isRefresh) return;
  if (shown.hasAttribute("data-keep") && shown.elements.pause.value === fresh.elements?.pause?.value) {
    shown.elements.back.value = fresh.elements.back.value;
    return;
  }
  const isOwn = (name) => name === "open" && shown.tagName === "DETAILS";
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name) && !isOwn(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const byId = new Map([...shown.children].filter((child) => child.id).map((child) => [child.id, child]));
  const freshIds = new Set([...fresh.children].map((child) => child.id));
  for (const [id, child] of byId) if (!freshIds.has(id)) child.remove();
  let next = shown.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const match = wanted.id ? byId.get(wanted.id) : next?.id ? null : next;
    if (match?.nodeName !== wanted.nodeName) {
      shown.insertBefore(wanted, next);
      continue;
    }
    if (match === next) next = next.nextSibling;
    else shown.insertBefore(match, next);
    morph(match, wanted, isRefresh);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
  if (!isRefresh && shown instanceof HTMLFormElement) shown.reset();
}

/**
 * @param {string | URL} address
 * @param {RequestInit} options
 * @returns {Promise<[Response, Document]>}
 */
async function fetchPage(address, options) {
  const response = await fetch(address, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("main")) throw new Error(`HTTP ${response.status}`);
  localizeTimes(page);
  return [response, page];
}

/** @param {Document} page @param {boolean} isRefresh */
function show(page, isRefresh) {
  document.title = page.title;
  morph(document.body, page.body, isRefresh);
  if (!isRefresh) showTrouble();
}

/** A graph that is wider than the screen opens at the node that needs attention. */
function showTrouble() {
  const node = document.querySelector(".graph :is(.node.failed, .node.paused)");
  if (!node) return;
  const graph = node.closest(".graph");
  graph.scrollLeft += Math.max(0, node.getBoundingClientRect().right + 24 - graph.getBoundingClientRect().right);
}

/** Follows the changes of the page that is shown, until another is. */
async function watch() {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  let seen = "";
  while (!signal.aborted && !document.hidden) {
    const changes = document.getElementById("main")?.dataset.watch;
    const rest = document.querySelector("[data-load]")?.dataset.load;
    if (!changes) return;
    let pause = 2000;
    try {
      if (!rest) {
        const response = await fetch(`${changes}&seen=${encodeURIComponent(seen)}`, { signal });
        seen = response.ok ? await response.text() : "";
      }
      const began = performance.now();
      const [response, page] = await fetchPage(rest ?? location.href, { signal });
      if (response.status >= 500 || response.status === 429) throw new Error(`HTTP ${response.status}`);
      if (!signal.aborted) show(page, true);
      root.classList.remove("offline");
      // A page that is slow to make is fetched less often.
      pause = Math.max(SHORTEST_PAUSE_MS, rest ? 0 : 2 * (performance.now() - began));
    } catch {
      root.classList.toggle("offline", !signal.aborted);
    }
    await new Promise((done) => setTimeout(done, pause));
  }
}

/**
 * Opens a page, or sends a form. A form that is refused stays as it was filled in, and shows why.
 * @param {URL} address
 * @param {{form?: HTMLFormElement, body?: URLSearchParams, isBack?: boolean}} how
 */
async function go(address, { form, body, isBack } = {}) {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  root.classList.add("loading");
  form?.toggleAttribute("inert", true);
  try {
    const [response, page] = await fetchPage(address, body ? { method: "POST", body } : { signal });
    const problem = form && !response.ok && response.status !== 409 && page.getElementById("problem");
    if (problem) {
      complain(form, problem.childNodes);
    } else {
      const landed = new URL(body && !response.redirected ? location.href : response.url);
      landed.hash = address.hash;
      const isElsewhere = landed.pathname !== location.pathname || ["id", "cursor"].some((name) => differs(landed, name));
      if (!isBack && landed.href !== location.href) history.pushState(null, "", landed);
      if (isElsewhere) document.getElementById("main").replaceChildren();
      show(page, false);
      if (isElsewhere && !isBack) arrive();
      if (address.hash) document.getElementById(address.hash.slice(1))?.scrollIntoView();
      // A refusal stays until it has been read.
      if (body && !response.ok) return;
    }
  } catch {
    if (signal.aborted) return;
    if (form) complain(form, ["The server did not answer. Check whether this took effect before you send it again."]);
    else location.assign(address);
  } finally {
    root.classList.remove("loading");
    form?.toggleAttribute("inert", false);
  }
  watch();
}

/** @param {URL} address @param {string} name */
function differs(address, name) {
  return address.searchParams.get(name) !== new URL(location.href).searchParams.get(name);
}

function arrive() {
  scrollTo(0, 0);
  (document.querySelector("[autofocus]") ?? document.getElementById("main")).focus({ preventScroll: true });
}

/** @param {HTMLFormElement} form @param {Iterable<Node | string>} words */
function complain(form, words) {
  const note = Object.assign(document.createElement("div"), { className: "problem", role: "alert" });
  note.append(...words);
  form.querySelector(".problem")?.remove();
  form.prepend(note);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  const isPlain = !(event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (link && isPlain && !link.hasAttribute("download") && !link.getAttribute("href").startsWith("#")) {
    event.preventDefault();
    go(new URL(link.getAttribute("href"), location.href));
  }
});

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const address = new URL(form.getAttribute("action") ?? "", location.href);
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  if (form.getAttribute("method") === "post") return go(address, { form, body: fields });
  address.search = new URLSearchParams([...fields].filter(([, value]) => value));
  go(address);
});

addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
  } else if (target.matches("[data-auto] :is(select, [type=checkbox])")) {
    target.form.requestSubmit();
  }
});

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.metaKey || event.ctrlKey || event.altKey) return;
  const rows = [...document.querySelectorAll("[data-row]")];
  const move = (by) => rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
  const action = {
    "/": () => document.querySelector("[type=search]")?.focus(),
    j: () => move(1),
    k: () => move(-1),
    Escape: () => document.querySelector("[data-close]")?.click(),
  }[event.key];
  if (action) event.preventDefault();
  action?.();
});

addEventListener("popstate", () => go(new URL(location.href), { isBack: true }));
// A browser has few connections for one server, so a hidden tab holds none.
document.addEventListener("visibilitychange", watch);
localizeTimes(document);
showTrouble();
watch();
