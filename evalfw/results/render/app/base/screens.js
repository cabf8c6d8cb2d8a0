// A screen is { element, update, keys, close }. `update` is called with each new address that is still its own.

let currentScreen = null;
let currentScreenKey = null;

// `route` gives, for an address, a `key` that names the screen, and a function that makes it.
function showScreens(route) {
  function follow() {
    const { key, make } = route(address());
    if (key !== currentScreenKey) {
      currentScreen?.close?.();
      currentScreenKey = key;
      currentScreen = make();
      refill($("main"), currentScreen.element);
      scrollTo(0, 0);
    }
    currentScreen.update?.(address());
  }

  addEventListener("hashchange", follow);
  addEventListener("keydown", pressKey);
  follow();
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input:not([type=checkbox]), textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.target.matches("select") && event.key !== "/") return;
  const action = currentScreen.keys?.(event)[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

// Shows the key that works a button or a link. A screen reader leaves it out of that control's name.
const keyCap = (key) => el("kbd", { "aria-hidden": "true" }, key);

const hint = (...keys) => el("span", { class: "hint faint" }, keys.map(([key, does]) => el("span", {}, el("kbd", {}, key), ` ${does}`)));

const notice = (text, tone = "note") => el("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);
