// Keeps the page current by fetching it again and changing only what differs.

const SHORTEST_REST = 2000;
const LONGEST_REST = 20000;
// A page that is slow to make is fetched less often, to leave the store to the services.
const REST_PER_WORK = 50;
const PATIENCE = 10000;

const main = document.querySelector("main");
const toggle = document.getElementById("live");
const outage = document.getElementById("outage");
let timer;
let isStopped = false;
let isFetching = false;
let freshAt = new Date();

// A reload should not announce the last change again.
const address = new URL(location);
address.searchParams.delete("done");
history.replaceState(null, "", address);

// A node with a key only ever stands for the same thing, so a focused button keeps its meaning.
const keyOf = (node) => node.id || node.dataset?.key || node.getAttribute?.("action") || "";

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.id === "search" || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  updateChildren(old, fresh);
}

function updateChildren(parent, fresh) {
  const kindOf = (node) => `${node.nodeName} ${keyOf(node)}`;
  const unused = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (!unused.has(kindOf(node))) unused.set(kindOf(node), []);
    unused.get(kindOf(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const old = unused.get(kindOf(node))?.pop();
    if (old) update(old, node);
    return old ?? node;
  });
  // Moving or removing a node would take the focus from it. One that has gone stays, greyed.
  const focused = [...parent.children].find((node) => node.contains(document.activeElement));
  for (const node of [...unused.values()].flat()) {
    if (node === focused) node.classList.add("gone");
    else node.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    if (next === focused && !wanted.includes(focused)) next = next.nextSibling;
    if (node === next || node === focused) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

async function load(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok && page.getElementById("source")) return page;
  const trouble = [...page.querySelectorAll("#trouble > *")].map((part) => part.textContent);
  throw trouble.join(": ") || `The server answered with status ${response.status} and no page`;
}

// The server searches for a moment at a time. Go on until there is something to show.
async function search(url) {
  let page = await load(url);
  while (page.getElementById("searching") && !isStopped && !document.hidden) {
    page = await load(page.getElementById("older").getAttribute("href"));
    page.getElementById("newest").hidden = !address.searchParams.has("from");
  }
  return page;
}

function hold() {
  const selection = getSelection();
  if (isStopped) return "Stopped";
  if (!selection.isCollapsed && selection.getRangeAt(0).intersectsNode(main)) return "Held for selection";
  return document.hidden ? "Held" : "";
}

function show(problem = outage.textContent) {
  // Setting the same text would make a screen reader repeat it.
  if (outage.textContent !== problem) outage.textContent = problem;
  const state = hold() || (problem ? "Retrying" : "Live");
  if (toggle.textContent !== state) toggle.textContent = state;
  toggle.className = state === "Live" ? "on" : "";
}

async function refresh() {
  clearTimeout(timer);
  if (isFetching || hold()) return;
  isFetching = true;
  const began = performance.now();
  let rest = SHORTEST_REST;
  try {
    const page = await search(address);
    rest = Math.max(rest, Math.min((performance.now() - began) * REST_PER_WORK, LONGEST_REST));
    if (!hold()) {
      updateChildren(main, page.querySelector("main"));
      document.title = page.title;
      freshAt = new Date();
    }
    show("");
  } catch (error) {
    const cause = typeof error === "string" ? error : "The dashboard or its store does not answer";
    show(`Not updated since ${freshAt.toLocaleTimeString()}. ${cause}`);
  }
  isFetching = false;
  timer = setTimeout(refresh, rest);
}

let wasHeld = Boolean(hold());
function reconsider() {
  show();
  if (wasHeld && !hold()) refresh();
  wasHeld = Boolean(hold());
}

toggle.addEventListener("click", () => {
  isStopped = !isStopped;
  reconsider();
});
document.addEventListener("visibilitychange", reconsider);
document.addEventListener("selectionchange", reconsider);

// The answer to a change that failed has an address that cannot be fetched.
if (!address.pathname.match(/\/change-\w+$/)) {
  toggle.hidden = false;
  show();
  timer = setTimeout(refresh, document.getElementById("searching") ? 0 : SHORTEST_REST);
}
