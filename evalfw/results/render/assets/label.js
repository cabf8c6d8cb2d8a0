// No one reads an output this fast, so an answer that comes sooner is the second half of a double press.
const SHORTEST_LOOK_MS = 400;
const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");
const DRAWS = {
  random: "A random sample",
  difference: "A random sample of what differs between the two runs",
  picked: "Not a random sample: these labels do not correct the estimate",
};

let state = null;
let isBusy = false;
let isTooSoon = false;
let lookTimer = null;
let figuresTimer = null;

async function ask(path, body) {
  const request = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${path}${location.search}&tab=${TAB}`, request).catch(() => {
    throw new Error("evalfw label is no longer running, so this was not saved. All your earlier labels are.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// While a label is on its way, keys do nothing: they would be about a case that has not been seen.
async function step(path, body) {
  if (isBusy) return;
  isBusy = true;
  try {
    state = await ask(path, body);
    Object.assign($("#problem"), { hidden: !state.problem, textContent: state.problem ?? "" });
    holdAnswers(path === "label");
    draw();
    clearTimeout(figuresTimer); // They take the server a moment, which a quick run of keys should not wait for.
    figuresTimer = setTimeout(updateFigures, 400);
  } catch (error) {
    Object.assign($("#problem"), { hidden: false, textContent: error.message });
  } finally {
    isBusy = false;
  }
}

function holdAnswers(isHeld) {
  isTooSoon = isHeld;
  clearTimeout(lookTimer);
  if (!isHeld) return;
  lookTimer = setTimeout(() => {
    isTooSoon = false;
    drawChoices();
  }, SHORTEST_LOOK_MS);
}

async function updateFigures() {
  const figures = await ask("figures").catch(() => []);
  const rows = figures.map(([name, text]) => el("p", {}, el("span", { class: "faint" }, name), el("span", {}, text)));
  $("#figures").replaceChildren(el("h2", {}, "So far"), ...rows);
  $("#figures").hidden = !rows.length;
}

function actions() {
  const answer = (label) => state.item && !isTooSoon && (() => step("label", { key: state.item.key, label }));
  return [
    ...state.choices.map((choice) => ({ key: choice.key, name: choice.name, act: answer(choice.name) })),
    { key: "s", name: "Cannot tell", act: answer(null), style: "faint" },
    { key: "u", name: "Undo", act: state.can_undo && (() => step("undo", {})), style: "faint" },
  ];
}

function drawLast({ label, verdict, agrees }) {
  const judged = verdict.score == null ? "gave no verdict" : `gave ${scoreOf(verdict)}`;
  const tone = { true: "good", false: "bad" }[agrees];
  const heading = el("h2", { class: tone }, `On the last one, you ${label == null ? "could not tell" : `gave ${label}`} and the judge ${judged}`);
  $("#last").replaceChildren(heading, el("p", { class: "faint" }, verdict.reasoning ?? verdict.error));
}

function drawChoices() {
  const buttons = actions().map(({ key, name, act, style }) =>
    el("button", { class: style, ...(act ? { onclick: act } : { disabled: "" }) }, key !== name && el("kbd", {}, key), name),
  );
  $("#choices").replaceChildren(...buttons);
}

function draw() {
  $("#about").textContent = `${state.judge} · ${state.title} · as ${state.by}`;
  $("#count").textContent = `${state.done} of ${state.goal} labelled`;
  $("#sample").textContent = DRAWS[state.draw];
  $("#sample").className = state.draw === "picked" ? "note" : "faint";
  Object.assign($("progress"), { max: state.goal, value: state.done });
  drawChoices();
  const fields = Object.entries(state.item?.fields ?? {}).map(([title, value]) => field(title, value));
  $("#item").replaceChildren(...(state.item ? fields : [el("p", { class: "good" }, "Every one has a label. Press Ctrl-C in the terminal when you are done.")]));
  $("#last").hidden = !state.last;
  if (state.last) drawLast(state.last);
  const meanings = state.meanings.map(([point, meaning]) => el("p", {}, el("strong", {}, `${point} `), meaning));
  $("#rubric").replaceChildren(el("h2", {}, "Rubric"), el("p", {}, state.rubric), ...meanings);
  scrollTo(0, 0);
}

document.addEventListener("keydown", (event) => {
  const action = state && isShortcut(event) && !event.repeat && actions().find(({ key }) => key === event.key.toLowerCase());
  if (action?.act) action.act();
});
step("state");
