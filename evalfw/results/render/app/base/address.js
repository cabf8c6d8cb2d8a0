// What is on the screen is in the address, after the #, so that links, reloading and Back all work.

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function linkTo(state) {
  const given = Object.entries(state).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(given)}`;
}

// To the same page, with some of its state changed.
const linkHere = (changes) => linkTo({ ...address(), ...changes });

function go(link, { replaces = false } = {}) {
  if (replaces) location.replace(link);
  else location.assign(link);
}

// A field whose words go into the address. The first letter makes an entry in the history, and the others change it.
function searchField(label) {
  const oninput = (event) => go(linkHere({ q: event.target.value, at: null }), { replaces: Boolean(address().q) });
  return el("input", { id: "search", type: "search", placeholder: "Search", "aria-label": label, oninput });
}
