// The player at the foot of the page. A done job plays as one file. Any job plays segment by
// segment, waiting for those that have not been rendered yet.

const RETRY_MS = 500;
const player = document.querySelector("#player");
const [caption, audio, close] = player.children;

let session = new AbortController();
let current = null; // The address of what is playing.
let loaded = null; // What the player holds: its job's id, its address and its ETag.

function show(address, text) {
  current = address;
  caption.textContent = text;
  mark();
}

function mark() {
  for (const link of document.querySelectorAll("a.play")) {
    link.classList.toggle("playing", link.href === current);
  }
}

function stop() {
  session.abort();
  session = new AbortController();
  unload();
  show(null, "");
}

function unload() {
  if (audio.src.startsWith("blob:")) URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
  audio.load();
  loaded = null;
}

function start(source, id, address, tag) {
  unload();
  loaded = { id, address, tag };
  audio.src = source;
  audio.play().catch(() => {}); // It was paused first, or the error event says what went wrong.
}

async function playWhole({ href, dataset }, signal) {
  const response = await fetch(href, { method: "HEAD", signal }).catch(() => null);
  if (signal.aborted) return;
  if (!response?.ok) return show(null, `${dataset.play}: the audio could not be loaded`);
  // A browser plays again what it has loaded from an address, so each render gets another.
  const [source, tag] = [new URL(href), response.headers.get("ETag")];
  source.searchParams.set("version", tag);
  show(href, dataset.play);
  start(source, dataset.play, href, tag);
  audio.addEventListener("ended", () => show(null, dataset.play), { signal });
}

// Gives the segment's audio and its ETag, or why there will be none.
async function fetchSegment(address, signal) {
  for (;;) {
    const response = await fetch(address, { signal });
    if (response.ok) return { blob: await response.blob(), tag: response.headers.get("ETag") };
    if (!response.headers.has("Retry-After")) return new Error((await response.json()).error.message);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function playSegments({ href, dataset }, signal) {
  const url = new URL(href);
  const last = Number(dataset.segments);
  const addressOf = (number) => (url.searchParams.set("segment", number), url.href);
  const load = (number) => fetchSegment(addressOf(number), signal).catch((error) => error);

  let number = Number(url.searchParams.get("segment"));
  for (let coming = load(number); number <= last; number++) {
    show(null, `${dataset.play}: waiting for segment ${number} of ${last}`);
    const sound = await coming;
    if (signal.aborted) return;
    if (sound instanceof Error) return show(null, `${dataset.play}: ${sound.message}`);
    if (number < last) coming = load(number + 1);
    show(addressOf(number), `${dataset.play}: segment ${number} of ${last}`);
    start(URL.createObjectURL(sound.blob), dataset.play, addressOf(number), sound.tag);
    await new Promise((resolve) => audio.addEventListener("ended", resolve, { signal, once: true }));
  }
  show(null, `${dataset.play}: played to the end`);
}

// The player's own controls would go on playing audio that its job no longer has.
async function dropIfOutdated() {
  const held = loaded;
  if (!held) return;
  const response = await fetch(held.address, { method: "HEAD" }).catch(() => null);
  if (held !== loaded || !response) return;
  const isGone = [404, 409].includes(response.status);
  if (isGone || (response.ok && response.headers.get("ETag") !== held.tag)) {
    stop();
    show(null, `${held.id} has changed, so its old audio is no longer played`);
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-play]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const wasPlaying = link.href === current && !audio.paused;
  stop();
  if (wasPlaying) return void (player.hidden = true);
  player.hidden = false;
  // A refresh may change the link meanwhile, so its values are copied.
  const { href, dataset } = link.cloneNode();
  (dataset.segments ? playSegments : playWhole)({ href, dataset }, session.signal);
});

close.addEventListener("click", () => {
  stop();
  player.hidden = true;
});
audio.addEventListener("error", () => show(null, "The audio could not be loaded"));
document.addEventListener("refreshed", mark);
document.addEventListener("refreshed", dropIfOutdated);

// One sound at a time, which makes a comparison's players an A/B switch.
document.addEventListener(
  "play",
  ({ target }) => {
    for (const other of document.querySelectorAll("audio")) if (other !== target) other.pause();
  },
  { capture: true },
);
