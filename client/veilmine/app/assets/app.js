// The browser's side of the app. The server renders every screen; this fetches the one that the
// address names, and passes on what the owner does, as the content's attributes say:
//
//   data-action    on a button or a form: post its value or its fields, then show the screen again
//   data-live      on a form: do that at each change, and leave the form as it is
//   data-pick      on a tick box: add its value to the picks, or take it away
//   data-upload    on a file input: send its files
//   data-download  on a button: fetch that file, and save it
//   data-focus     on a result: where the keyboard goes, if its place is gone

const SECRET_HEADER = "Veilmine-Session";
const ONE = (selector) => document.querySelector(selector);
const [screenPlace, problem, uploading] = ["#screen", "#problem", "#uploading"].map(ONE);
const steps = [...document.querySelectorAll(".steps a")];
const SCREENS = steps.flatMap((step) => step.dataset.screens.split(" "));

// The end of the session, with the id of the template that says why.
class Ended extends Error {}

let secret, shownScreen, shownRevision, liveForm, lastPressed;
// What the owner does reaches the server in its order, and only the latest screen is shown.
let queue = Promise.resolve(), unfinished = 0, latestVisit = 0;

// The launch token buys the secret once. It is kept for this origin alone, which has our port.
async function openSession() {
  const token = new URLSearchParams(location.search).get("token");
  const kept = JSON.parse(localStorage.getItem("session"));
  if (kept?.token === token) return kept.secret;
  const answer = await fetch(`/session?${new URLSearchParams({ token })}`, { method: "POST" });
  if (!answer.ok) throw new Ended("spent");
  const bought = await answer.text();
  localStorage.setItem("session", JSON.stringify({ token, secret: bought }));
  return bought;
}

function failure(status, text) {
  if (status === 0 || status === 403) return new Ended("stopped");
  const general = "That did not work. Reload the page, and try again.";
  return new Error(status === 400 && text.startsWith("{") ? JSON.parse(text).problem : general);
}

// Without fields it is a GET.
async function call(path, fields) {
  const sending = fields && { method: "POST", body: JSON.stringify(fields) };
  const options = { ...sending, headers: { [SECRET_HEADER]: secret } };
  const answer = await fetch(path, options).catch(() => Promise.reject(failure(0)));
  if (!answer.ok) throw failure(answer.status, await answer.text());
  return answer;
}

function tell(error) {
  if (error instanceof Ended) {
    latestVisit++;
    document.body.classList.add("ended");
    screenPlace.replaceChildren(ONE(`#${error.message}`).content.cloneNode(true));
  } else {
    problem.hidden = false;
    problem.firstElementChild.textContent = error.message;
  }
}

async function whileBusy(work) {
  screenPlace.ariaBusy = ++unfinished > 0;
  try {
    await work();
  } catch (error) {
    tell(error);
  }
  screenPlace.ariaBusy = --unfinished > 0;
}

// Runs a step after the earlier ones, and then shows the screen as it has become.
function perform(step, { redraws = true } = {}) {
  problem.hidden = true;
  const done = (queue = queue.then(() => whileBusy(step)));
  if (redraws) whileBusy(() => done.then(visit));
}

// This and `download` make steps for `perform`, which tell what the page showed when pressed.
function action(name, fields) {
  const path = `/actions/${name}?seen=${shownRevision}`;
  return async () => showPicks((await (await call(path, fields)).json()).picks);
}

// Shows the screen, and goes on doing so while it waits for work. The server sets the pace.
async function visit(number = ++latestVisit) {
  if (document.body.classList.contains("ended")) return;
  const name = SCREENS.find((each) => `#${each}` === location.hash) ?? SCREENS[0];
  const view = await (await call(`/screens/${name}`)).json();
  if (number !== latestVisit) return;
  render(name, view.html);
  shownRevision = view.revision;
  showPicks(view.picks);
  if (!view.progress) return;
  showProgress(ONE(".working"), view.progress.text, view.progress.share);
  visit(number).catch(tell);
}

function render(name, html) {
  const fresh = element("template", { innerHTML: html }).content;
  const [before, isNew] = [document.activeElement, name !== shownScreen];
  const wasWithin = screenPlace.contains(before) || before === document.body;
  if (isNew) screenPlace.replaceChildren(element("header"), element("main"));
  const header = fresh.querySelector("header");
  if (header.textContent !== screenPlace.firstChild.textContent) {
    screenPlace.firstChild.replaceWith(header);
  }
  const added = patch(screenPlace.lastChild, fresh);
  const title = screenPlace.querySelector("h1");
  document.title = `${title.textContent} \u00b7 Veilmine`;
  if (isNew) {
    for (const step of steps) {
      step.ariaCurrent = step.dataset.screens.split(" ").includes(name) ? "step" : null;
    }
    scrollTo(0, 0);
    if (shownScreen) focusOn(title);
    shownScreen = name;
  } else if (added.length) {
    const result = added.find((part) => part.matches("[data-focus]"));
    if (wasWithin && document.activeElement === document.body) {
      focusOn(twinOf(before) ?? result ?? title);
    }
    ONE("#status").textContent = (result ?? added[0]).querySelector("h2")?.textContent ?? "";
  }
}

// Replaces only the parts that have changed, so the others keep what was typed, sorted or opened.
function patch(main, fresh) {
  const json = fresh.querySelector(".widget-data").textContent;
  const old = [...main.children], added = [];
  const wanted = [...fresh.querySelector("main").children].map((part) => {
    const source = part.outerHTML + (part.querySelector("[data-widget]") ? json : "");
    const isSame = (each) =>
      each.source === source || (each === liveForm && each.dataset.live === part.dataset.live);
    const at = old.findIndex(isSame);
    if (at < 0) added.push(part);
    return Object.assign(at < 0 ? part : old.splice(at, 1)[0], { source });
  });
  for (const part of old) part.remove();
  wanted.forEach((part, at) => {
    if (main.children[at] !== part) main.insertBefore(part, main.children[at] ?? null);
  });
  const data = added.length && JSON.parse(json);
  for (const part of added) drawWidgets(part, data);
  return added;
}

// The control that has taken the place of one that is gone.
function twinOf(control) {
  const keyOf = (each) => [each.tagName, each.name, each.value, each.textContent].join("\n");
  const controls = screenPlace.querySelectorAll("button, input, select");
  return [...controls].find((each) => keyOf(each) === keyOf(control) && !each.dataset.upload);
}

function focusOn(target) {
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  const isResult = target.matches("[data-focus]");
  if (!target.matches("h1")) target.scrollIntoView({ block: isResult ? "start" : "nearest" });
}

function showPicks(count) {
  Object.assign(ONE("#picks"), { hidden: !count, textContent: count, title: "Pairings picked" });
}

function showProgress(place, text, share) {
  if (!place) return;
  const [label, bar] = [place.firstElementChild, place.querySelector("progress")];
  if (label.textContent !== text) label.textContent = ONE("#status").textContent = text;
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;
}

// The browser streams each file from its disk. Unlike fetch, this tells how far it is.
function upload(kind, files) {
  const send = (file) =>
    new Promise((resolve, reject) => {
      const request = new XMLHttpRequest(), text = `Copying ${file.name}`;
      const unreadable = `${file.name} could not be copied. If it is a folder, choose the files in
        it. If it is open elsewhere, close it and try again.`;
      request.open("POST", `/uploads/${kind}?${new URLSearchParams({ name: file.name })}`);
      request.setRequestHeader(SECRET_HEADER, secret);
      request.upload.onprogress = ({ loaded, total }) =>
        showProgress(uploading, text, total ? loaded / total : null);
      request.onload = () =>
        request.status === 200 ? resolve(true) : reject(failure(request.status, request.response));
      request.onerror = () => reject(new Error(unreadable));
      request.onabort = () => resolve(false);
      uploading.lastElementChild.onclick = () => request.abort();
      showProgress(uploading, text, null);
      request.send(file);
    });
  perform(async () => {
    uploading.hidden = false;
    try {
      for (const file of files) if (!(await send(file))) break;
    } finally {
      uploading.hidden = true;
      ONE("#status").textContent = "";
    }
  });
}

// A link could not carry the secret, so the file is fetched first.
function download(name) {
  const path = `/downloads/${name}?seen=${shownRevision}`;
  return async () => {
    const href = URL.createObjectURL(await (await call(path, {})).blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
}

function submit(form) {
  const data = new FormData(form);
  const fields = Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name)]));
  liveForm = form.dataset.live ? form : null;
  perform(action(form.dataset.action, fields));
}

const pick = (lines, isOn) => action("pick", { lines, on: isOn ? ["yes"] : [] });

screenPlace.addEventListener("click", ({ target, detail: clicks }) => {
  const pressed = target.closest("button[data-action], button[data-download]");
  if (!pressed) return;
  const { dataset, value } = pressed, fields = value ? { value: [value] } : {};
  // A double click counts once. Its second half would remove the next file too.
  const name = dataset.action ?? dataset.download;
  if (clicks > 1 && name === lastPressed) return;
  lastPressed = name;
  liveForm = null;
  perform(dataset.download ? download(dataset.download) : action(dataset.action, fields));
});
screenPlace.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(event.target);
});
screenPlace.addEventListener("change", ({ target }) => {
  if (target.dataset.upload) {
    upload(target.dataset.upload, [...target.files]);
    target.value = "";
  } else if ("pick" in target.dataset) {
    perform(pick([target.value], target.checked));
  } else if (target.form?.dataset.live) {
    // A year that is still being typed starts with a zero.
    if (!(target.type === "date" && target.value.startsWith("0"))) submit(target.form);
  }
});
// Emptying a search box with its cross is no "change".
screenPlace.addEventListener("input", ({ target }) => {
  if (target.type === "search" && !target.value && target.form?.dataset.live) submit(target.form);
});
screenPlace.addEventListener("ticks", ({ detail }) =>
  perform(pick(detail.lines, detail.isOn), { redraws: false }),
);

// Anywhere else, a dropped file would replace the page.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const inputs = screenPlace.querySelectorAll("[data-upload]");
  if (inputs.length === 1) upload(inputs[0].dataset.upload, [...event.dataTransfer.files]);
  else tell(new Error("Nothing was added. Drop sales on step 1, or use the button for that file."));
});
addEventListener("hashchange", () => perform(() => {}));

problem.lastElementChild.onclick = () => (problem.hidden = true);
ONE("#quit").onclick = () => ONE("dialog").showModal();
ONE("#stay").onclick = () => ONE("dialog").close();
ONE("#leave").onclick = () => {
  ONE("dialog").close();
  whileBusy(async () => {
    await call("/quit", {});
    localStorage.removeItem("session");
    throw new Ended("stopped");
  });
};

perform(async () => (secret = await openSession()));
