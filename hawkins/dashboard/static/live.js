// Keeps the regions marked data-live current. Every page also works without this script.
"use strict";

const INTERVAL_MS = 2000;
const regions = (root) => [...root.querySelectorAll("[data-live]")];
const lastServed = new Map(regions(document).map((region) => [region.id, region.innerHTML]));
const indicator = document.getElementById("live");
let version = indicator?.dataset.version;

// Replacing these would take away what someone is typing, confirming or copying.
function isInUse(region) {
  const selection = getSelection();
  const fields = [...region.querySelectorAll("input:not([type=hidden])")];
  return (
    region.querySelector(":popover-open") ||
    fields.some((field) => field.value || field === document.activeElement) ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

function identity(element) {
  const label = element.matches("button") ? element.textContent : element.getAttribute("href");
  return [element.closest("[id]").id, element.tagName, label].join();
}

function replace(region, fresh) {
  const focusable = () => [...region.querySelectorAll("a, button, summary, [tabindex]")];
  const active = focusable().find((element) => element === document.activeElement);
  const focused = active && identity(active);
  const kept = [...region.querySelectorAll("[id]")].map((old) => [old.id, old.open, old.scrollLeft, old.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  for (const [id, open, left, top] of kept) {
    const element = document.getElementById(id);
    if (element instanceof HTMLDetailsElement) element.open = open;
    if (left || top) element?.scrollTo(left, top);
  }
  if (focused) focusable().find((element) => identity(element) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, {
    headers: version ? { "X-Page-Version": version } : {},
    signal: AbortSignal.timeout(30000),
  });
  if (response.redirected) return "Signed out";
  if (!response.ok) return "Not updating";
  if (response.status === 204) return "Live";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  version = page.getElementById("live").dataset.version;
  for (const fresh of regions(page)) {
    const region = document.getElementById(fresh.id);
    if (lastServed.get(fresh.id) === fresh.innerHTML) continue;
    if (isInUse(region)) {
      version = undefined;
    } else {
      lastServed.set(fresh.id, fresh.innerHTML);
      replace(region, fresh);
    }
  }
  return "Live";
}

async function poll() {
  if (!document.hidden) show(await refresh().catch(() => "Offline"));
  setTimeout(poll, INTERVAL_MS);
}

function show(state) {
  if (indicator.textContent !== state) indicator.textContent = state;
  indicator.className = `live ${state === "Live" ? "good" : "wary"}`;
}

if (indicator) {
  show("Live");
  setTimeout(poll, INTERVAL_MS);
}

const graph = document.getElementById("graph");
const centre = graph?.querySelector("[data-centre]");
if (centre) {
  const overhang = centre.getBoundingClientRect().right - graph.getBoundingClientRect().right;
  if (overhang > 0) graph.scrollLeft = overhang + 80;
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
