// The server renders every view. This fetches them with the token, keeps them current, and sends verdicts.
const REFRESH_MS = 3000;
const TIMEOUT_MS = 8000;
const LONG_TIMEOUT_MS = 60000; // for texts, figures and plans
const ADAPTING_TIMEOUT_MS = 180000;
const MESSAGE_MS = 5000; // for which a message stays, unless it tells of a failure
const VIEWS = /^#\/((overview|review|budget|effect|shielded|risk|api|decisions\/\d+)(\?.*)?)$/;
const TOKEN = `sparseshield token for ${new URL(".", location)}`;
const byId = id => document.getElementById(id);
const view = byId("view");
const knownStamps = new Map(); // by decision, the stamp that the moderator has seen
const places = new Map(); // by entry of the browser's history, its cards and scroll position
history.scrollRestoration = "manual";

let isSignedIn = false;
let isOpened = false; // whether the current view is displayed, so that a refresh only updates it
let latestRefresh = 0; // counts refreshes, so that the answer to an older one is dropped
let refreshTimer;
let messageTimer;
let answeredAt;
let historyEntry;
let currentCard; // its id
let returning; // the place to restore, after Back or Forward

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function ask(address, { method = "GET", body, timeout = TIMEOUT_MS } = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const answer = await fetch(address, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
    redirect: "error",
    signal: AbortSignal.timeout(timeout),
  });
  if (answer.ok) return answer;
  if (answer.status === 401) signOut("That token is not known.");
  const cause = await answer.json().then(body => body.error.message).catch(() => `status ${answer.status}`);
  throw new Refusal(answer.status, cause);
}

const askJson = async (address, options) => (await ask(address, options)).json();

async function fetchView(address, timeout, method) {
  const template = document.createElement("template");
  template.innerHTML = await (await ask(address, { timeout, method })).text();
  return template.content;
}

const causeOf = error => (error instanceof Refusal ? error.message : "the service is not answering");
const element = (name, className, textContent) => Object.assign(document.createElement(name), { className, textContent });

function say(words, isFailure = false) {
  clearTimeout(messageTimer);
  Object.assign(byId("said"), { textContent: words, className: isFailure ? "failure" : "" });
  if (!isFailure) messageTimer = setTimeout(() => byId("said").replaceChildren(), MESSAGE_MS);
}

// Changes only what differs, so that focus, selections, typing and opened texts survive a refresh.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
  } else if (old.dataset.load !== fresh.dataset.load) {
    old.replaceWith(fresh);
  } else if (!old.matches("[data-load], [data-keep]")) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
}

// Pairs children by id, or else by tag. The search never passes an old child whose id is still wanted further on.
function morphChildren(old, fresh) {
  const key = node => node.id || node.nodeName;
  const wanted = [...fresh.childNodes];
  const left = [...old.childNodes];
  for (const [place, node] of wanted.entries()) {
    const isAwaited = other => other.id && wanted.slice(place).some(later => later.id === other.id);
    const match = left.findIndex(other => key(other) === key(node) || isAwaited(other));
    if (match < 0 || key(left[match]) !== key(node)) {
      old.insertBefore(node, left[0] ?? null);
    } else {
      left.splice(0, match).forEach(passed => passed.remove());
      morph(left.shift(), node);
    }
  }
  left.forEach(node => node.remove());
}

// Texts and figures are fetched once they are in sight, and again only when their address changes.
function fillSlots() {
  for (const slot of view.querySelectorAll("[data-load]:not([data-asked])")) {
    if (slot.closest("details:not([open])")) continue;
    slot.dataset.asked = "";
    fetchView(slot.dataset.load, LONG_TIMEOUT_MS).then(
      content => {
        slot.replaceChildren(content);
        fillSlots();
      },
      error => {
        slot.lastElementChild.textContent = `Not fetched yet: ${causeOf(error)}.`;
        delete slot.dataset.asked;
      },
    );
  }
}

const route = () => VIEWS.exec(location.hash)?.[1] ?? view.dataset.home;

function display(content) {
  const { form, id } = document.activeElement;
  isOpened = true;
  view.ariaBusy = null;
  view.replaceChildren(content);
  knownStamps.clear();
  byId("sign-in").hidden = true;
  byId("sections").hidden = false;
  const section = `#/${route().split("?")[0].replace(/^decisions.*/, "review")}`;
  for (const link of byId("sections").children) link.ariaCurrent = link.hash === section ? "page" : null;
  document.title = `${view.querySelector("h1").textContent} · sparseshield`;
  scrollTo(0, 0);
  if (answeredAt) {
    const sameField = form && view.contains(byId(id)) ? byId(id) : null;
    (sameField ?? view).focus({ preventScroll: true });
  }
  currentCard = undefined;
  if (returning) {
    scrollTo(0, returning.scroll);
    byId(returning.card)?.focus({ preventScroll: true });
    byId(returning.card)?.scrollIntoView({ block: "nearest" });
  }
}

function update(content) {
  const hadFocus = view.contains(document.activeElement);
  const card = document.activeElement.closest(".flag");
  for (const part of [...content.children]) morph(byId(part.id), part);
  if (hadFocus && !view.contains(document.activeElement)) (card?.isConnected ? card : view).focus({ preventScroll: true });
}

function displayRefusal(error) {
  const content = element("div", "", "");
  const back = Object.assign(element("a", "button", "Back to the review list"), { href: "#/review" });
  content.append(element("h1", "", "Nothing to show"), element("p", "card empty", error.message), back);
  display(content);
}

function displayOutage(error) {
  const state = error.status ? `cannot answer (${error.message})` : "is not answering";
  const age = answeredAt ? ` What you see is from ${answeredAt.toLocaleTimeString()}.` : "";
  const words = `The service ${state}.${age} This page keeps trying.`;
  if (byId("offline").textContent !== words) byId("offline").textContent = words;
}

function addressToFetch() {
  if (isOpened) return byId("content")?.dataset.refresh;
  return returning?.address ?? `dashboard/${route()}`;
}

async function refresh() {
  clearTimeout(refreshTimer);
  latestRefresh++;
  const thisRefresh = latestRefresh;
  const address = addressToFetch();
  if (!isSignedIn || !address || (isOpened && document.hidden)) return;
  try {
    const content = await fetchView(address, address.includes("dashboard/budget") ? LONG_TIMEOUT_MS : TIMEOUT_MS);
    if (thisRefresh !== latestRefresh) return;
    if (isOpened) update(content);
    else display(content);
    answeredAt = new Date();
    byId("offline").replaceChildren();
    noteStamps();
    fillSlots();
  } catch (error) {
    if (thisRefresh !== latestRefresh) return;
    if (error.status < 500) {
      byId("offline").replaceChildren();
      displayRefusal(error);
    } else {
      displayOutage(error);
    }
  }
  refreshTimer = setTimeout(refresh, REFRESH_MS);
}

// Going back shows the very cards that were left, whatever has happened to the list since.
function followHistory() {
  if (isOpened) {
    const address = byId("flags") && byId("content").dataset.refresh;
    places.set(historyEntry, { address, card: currentCard, scroll: scrollY });
  }
  openView(places.get(history.state));
}

function openView(place) {
  returning = place;
  historyEntry = history.state ?? Math.random();
  history.replaceState(historyEntry, "");
  isOpened = false;
  view.ariaBusy = "true";
  say("");
  return refresh();
}

function go(hash) {
  if (hash === location.hash) openView();
  else location.hash = hash;
}

function signOut(cause = "") {
  sessionStorage.removeItem(TOKEN);
  isSignedIn = false;
  latestRefresh++;
  places.clear();
  isOpened = false;
  for (const id of ["view", "offline", "said"]) byId(id).replaceChildren();
  byId("refusal").textContent = cause;
  byId("sections").hidden = true;
  byId("sign-in").hidden = false;
  document.title = "Sign in · sparseshield";
  byId("token").focus();
}

function signIn(form) {
  sessionStorage.setItem(TOKEN, byId("token").value.trim());
  form.reset();
  isSignedIn = true;
  answeredAt = undefined;
  openView().then(() => isOpened && isSignedIn && view.focus({ preventScroll: true }));
}

// A verdict names the state that its moderator knows of. A refresh does not change that, since it may go unnoticed.
function noteStamps() {
  for (const { dataset } of view.querySelectorAll("[data-decision]")) {
    if (!knownStamps.has(dataset.decision)) knownStamps.set(dataset.decision, dataset.stamp);
  }
}

async function judge(button) {
  const card = button.closest("[data-decision]");
  const { decision } = card.dataset;
  const note = card.querySelector("[name=note]");
  const body = { note: note.value.trim() || null, seen: knownStamps.get(decision) };
  try {
    const record = await askJson(`v1/decisions/${decision}/${button.dataset.verdict}`, { method: "POST", body });
    knownStamps.set(decision, record.stamp);
    note.value = "";
    if (!byId("said").classList.contains("failure") || byId("said").dataset.about === decision) {
      say(`Decision ${decision} ${record.verdict}.`);
    }
    await refresh();
  } catch (error) {
    byId("said").dataset.about = decision; // later verdicts must not hide this
    say(`The verdict on decision ${decision} ${error.status ? "was not" : "may not have been"} saved: ${causeOf(error)}.`, true);
    if (error.status !== 409) return;
    await refresh();
    knownStamps.set(decision, card.dataset.stamp);
  }
}

async function flagPost(form) {
  try {
    const record = await askJson(form.dataset.flag, { method: "POST", body: Object.fromEntries(new FormData(form)) });
    go(`#/decisions/${record.id}`);
  } catch (error) {
    say(`The post ${error.status ? "was not" : "may not have been"} flagged: ${causeOf(error)}.`, true);
  }
}

async function tryBudget(form) {
  const budget = form.elements.budget.valueAsNumber;
  const line = element("li", "", `Planning with ${budget}…`);
  const spelled = value => value.toLocaleString("en", { maximumFractionDigits: value < 1 ? 2 : 1 });
  byId("trials").prepend(line);
  try {
    const trial = await askJson(`${form.dataset.whatIf}?budget=${budget}`, { timeout: LONG_TIMEOUT_MS });
    line.textContent = `Budget ${spelled(budget)}: saves an estimated ${spelled(trial.saved)} of `
      + `${spelled(trial.reach_without_plan)} users, counting those who have posted it; feeds touched: ${spelled(trial.feeds_touched)}.`;
  } catch (error) {
    line.textContent = `No estimate: ${causeOf(error)}.`;
  }
}

async function adapt(form) {
  const result = byId("adaptation");
  if (result.ariaBusy) return;
  result.ariaBusy = "true";
  result.replaceChildren(element("p", "", "Learning from the verdicts…"));
  try {
    const precision = form.elements.precision.valueAsNumber / 100;
    result.replaceChildren(await fetchView(`${form.dataset.adapt}?precision=${precision}`, ADAPTING_TIMEOUT_MS, "POST"));
  } catch (error) {
    result.replaceChildren(element("p", "warn", `Not adapted: ${causeOf(error)}.`));
  }
  result.ariaBusy = null;
}

// An erased card keeps its place, so the next one is still the next.
function step(card, by) {
  const cards = [...view.querySelectorAll(".flag")];
  const from = cards.indexOf(card ?? byId(currentCard));
  let ahead;
  if (from < 0) ahead = cards.filter(other => other.getBoundingClientRect().bottom > 0); // from the first in sight
  else if (by > 0) ahead = cards.slice(from + 1);
  else ahead = cards.slice(0, from).reverse();
  const next = ahead.find(other => other.dataset.decision);
  next?.focus();
  next?.scrollIntoView({ block: "nearest" });
}

addEventListener("keydown", event => {
  const { target } = event;
  const key = event.key?.toLowerCase();
  const card = target.closest(".flag") ?? (byId("particulars") && view.querySelector(".flag"));
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input") || !/^[a-z]$/.test(key)) return;
  if (key === "j" || key === "k") step(card, key === "j" ? 1 : -1);
  else if (!event.repeat) (key === "n" ? view : card)?.querySelector(`[data-key=${key}]`)?.click();
});

addEventListener("click", event => {
  const control = event.target.closest("a, button");
  if (control?.id === "skip") {
    event.preventDefault();
    (isSignedIn ? view : byId("token")).focus();
  } else if (control?.id === "sign-out") signOut();
  else if (control?.dataset.verdict) judge(control);
  else if (control?.hash && control.hash === location.hash) openView();
});

addEventListener("submit", event => {
  const form = event.target;
  event.preventDefault();
  if (form.dataset.whatIf) tryBudget(form);
  else if (form.dataset.flag) flagPost(form);
  else if (form.dataset.adapt) adapt(form);
  else if (form.dataset.go) go(`${form.dataset.go}?${new URLSearchParams(new FormData(form))}`);
  else signIn(form);
});

view.addEventListener("toggle", fillSlots, true);
view.addEventListener("focusin", event => (currentCard = event.target.closest(".flag")?.id ?? currentCard));
addEventListener("hashchange", followHistory);
document.addEventListener("visibilitychange", refresh);

isSignedIn = Boolean(sessionStorage.getItem(TOKEN) || view.firstElementChild); // a proxy in front may add the token
if (isSignedIn) openView();
else signOut();
