// Answers that could not be saved. They stay in sight on every screen until they are saved or given up.
// The browser keeps them too, so a server that is started again on the same port can still take them.

const UNSAVED_PREFIX = "evalfw unsaved ";
const unsaved = new Map();
const unsavedBar = el("div", { id: "problem", role: "alert", hidden: "" });
let lastProblem = null;

// A request is { path, parameters, body, about }, where `about` says which output it is for.
const unsavedId = ({ parameters, body }) => UNSAVED_PREFIX + JSON.stringify([embeddedData().store, parameters.run, parameters.row, body.judge, body.key, body.rank]);

// Gives the server's answer, or null if it was not saved.
async function saveAnswer(request) {
  const id = unsavedId(request);
  try {
    const answer = await askUntilSaved(request);
    keepUnsaved(id, null);
    tellProblem(answer.problem);
    return answer;
  } catch (error) {
    keepUnsaved(id, { ...request, store: embeddedData().store, reason: error.message });
    return null;
  }
}

async function askUntilSaved({ path, parameters, body }) {
  for (;;) {
    const answer = await ask(path, parameters, body);
    if (!answer.is_working) return answer;
  }
}

function keepUnsaved(id, request) {
  if (request) unsaved.set(id, request);
  else unsaved.delete(id);
  try {
    if (request) localStorage.setItem(id, JSON.stringify(request));
    else localStorage.removeItem(id);
  } catch {
    // A browser that refuses storage still has the answer while the page is open.
  }
  drawUnsaved();
}

// For what trying again cannot mend.
function tellProblem(text) {
  lastProblem = text;
  drawUnsaved();
}

async function retryUnsaved() {
  for (const request of [...unsaved.values()]) {
    const answer = await saveAnswer({ ...request, body: { ...request.body, is_retry: true } });
    if (answer) dispatchEvent(new Event("label-retried"));
  }
}

function drawUnsaved() {
  const lines = [...unsaved.values()].map(({ body, about, reason }) =>
    el(
      "p",
      {},
      el("strong", {}, `✗ Your answer, ${answerName(body.label)}, was not saved. `),
      reason,
      el("span", { class: "about" }, `For: ${about}`),
      body.note && el("span", { class: "about" }, `Your note: ${body.note}`),
    ),
  );
  const giveUp = () => [...unsaved.keys()].forEach((id) => keepUnsaved(id, null));
  const buttons = unsaved.size
    ? [el("button", { id: "retry", onclick: retryUnsaved }, el("kbd", {}, "r"), " Try again"), el("button", { onclick: giveUp }, "Discard")]
    : el("button", { onclick: () => tellProblem(null) }, "Dismiss");
  const samePort = unsaved.size > 0 && el("p", { class: "about" }, `If you start evalfw again, add --port ${location.port}, and its page will have this answer.`);
  refill(unsavedBar, el("div", {}, lines, samePort, lastProblem && el("p", {}, el("strong", {}, `✗ ${lastProblem}`))), el("nav", {}, buttons));
  unsavedBar.hidden = !unsaved.size && !lastProblem;
}

function restoreUnsaved() {
  try {
    for (const [id, text] of Object.entries(localStorage).filter(([each]) => each.startsWith(UNSAVED_PREFIX))) {
      const request = JSON.parse(text);
      if (request.store === embeddedData().store) unsaved.set(id, { ...request, reason: "It was kept from before." });
    }
  } catch {
    // Nothing was kept.
  }
  document.body.prepend(unsavedBar);
  drawUnsaved();
}

addEventListener("DOMContentLoaded", restoreUnsaved);
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
// Another tab has saved or discarded an answer.
addEventListener("storage", ({ key, newValue }) => {
  if (newValue === null && unsaved.delete(key)) drawUnsaved();
});
addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, textarea, select"));
  if (event.key === "r" && isPlain) retryUnsaved();
});
