// Keeps a page current. It fetches the same address again and changes only what differs, so that
// focus, selections, typed text and playing audio all stay as they are. An element that is marked
// `data-still` is left alone.

const EVERY_MS = 1500;
const main = document.querySelector("main");
const stale = document.querySelector("#stale");

const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? node.dataset?.key ?? ""}`;

function morph(node, fresh) {
  if (node.hasAttribute?.("data-still") || node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, fresh);
}

function morphChildren(node, fresh) {
  const spare = new Map();
  for (const child of node.children) {
    spare.set(keyOf(child), [...(spare.get(keyOf(child)) ?? []), child]);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) gone.remove();

  // An element that is moved loses the focus, so only the text around it gives way.
  let next = node.firstChild;
  const dropText = () => {
    while (next && next.nodeType !== Node.ELEMENT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
  };
  for (let [kept, child] of pairs) {
    if (kept) dropText();
    else if (child.nodeType === Node.TEXT_NODE && next?.nodeType === Node.TEXT_NODE) kept = next;
    if (kept) morph(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else node.insertBefore(kept ?? child, next);
  }
  dropText();
}

async function refresh() {
  const response = await fetch(main.dataset.live || location.href, {
    headers: { Accept: "text/html" },
    signal: AbortSignal.timeout(30_000),
  });
  if (response.status === 401) {
    if (!main.querySelector("textarea")) return location.reload();
    throw new Error("you are signed out; sign in from another tab to keep what you have typed");
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector("#error")?.textContent ?? response.status);
  morphChildren(main, page.querySelector("main"));
  document.dispatchEvent(new Event("refreshed"));
}

async function keepCurrent() {
  let pause = EVERY_MS;
  let currentAt = new Date();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const started = performance.now();
    try {
      await refresh();
      currentAt = new Date();
      stale.hidden = true;
    } catch (error) {
      const why = error.name === "Error" ? error.message : "the server does not answer";
      const text = `Not updated since ${currentAt.toLocaleTimeString()}: ${why}`;
      if (stale.textContent !== text) stale.textContent = text;
      stale.hidden = false;
    }
    // A server that is slow to answer is asked less often.
    pause = Math.min(Math.max(EVERY_MS, 5 * (performance.now() - started)), 15_000);
  }
}

if ("live" in main.dataset) keepCurrent();

document.addEventListener("submit", (event) => {
  const question = event.target.getAttribute("data-confirm");
  if (question && !confirm(question)) event.preventDefault();
});

// A double click would send a form twice, and show the answer that nothing has changed.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});
