"use strict";

const $ = (selector) => document.querySelector(selector);

// Children that are strings become text nodes, so nothing that a user wrote is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

function shown(value) {
  if (Array.isArray(value)) {
    return value.length === 1 ? shown(value[0]) : el("ol", {}, value.map((item) => el("li", {}, shown(item))));
  }
  if (value && typeof value === "object") {
    return el("dl", {}, Object.entries(value).flatMap(([key, item]) => [el("dt", {}, key), el("dd", {}, shown(item))]));
  }
  return String(value ?? "");
}

function field(title, value) {
  const content = value === "" ? el("span", { class: "faint" }, "(empty)") : shown(value);
  return value == null ? null : el("div", {}, el("h3", {}, title), el("div", { class: "text" }, content));
}

const scoreOf = (verdict) => verdict.grade ?? (verdict.score == null ? "" : String(+verdict.score.toFixed(2)));

const isShortcut = (event) => !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"));

$("#theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
});
