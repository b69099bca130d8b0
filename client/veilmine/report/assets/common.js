"use strict";
// What the widgets share. Values reach the document as text nodes only.

// Between the sides of a rule or an edge, as pages, files and people write it.
const ARROW = /\u2192|\u21d2|[=-]+>/;

const KEY_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

// A stored column, as its length and a function from a row to its value.
function columnOf(columns, position) {
  const stored = columns[position];
  if (Array.isArray(stored)) return { length: stored.length, at: (row) => stored[row] };
  if (stored.codes) {
    return { length: stored.codes.length, at: (row) => stored.texts[stored.codes[row]] };
  }
  const parts = stored.parts.map((part) =>
    typeof part === "string" ? { length: 0, at: () => part } : columnOf(columns, part),
  );
  return {
    length: Math.max(...parts.map((part) => part.length)),
    at: (row) => parts.map((part) => part.at(row)).join(""),
  };
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A name as nodes, with each side of an arrow set apart. Between two names in a right-to-left
// script the sides would otherwise change places, which shows the opposite rule.
function named(text) {
  const parts = text.split(new RegExp(`( (?:${ARROW.source}) )`));
  return parts.map((part, at) => (at % 2 || !part ? part : element("bdi", {}, part)));
}

const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const toolbar = (...children) => element("div", { className: "tools" }, ...children);

// The wait lets `react` change the size again, which an observer's own callback may not.
function onResize(watched, react) {
  new ResizeObserver(() => requestAnimationFrame(react)).observe(watched);
}

// Puts a tip under this point of the window, or over it where there is no room, and keeps it
// within its parent's width.
function placeTip(tip, x, y) {
  const [frame, gap] = [tip.parentNode.getBoundingClientRect(), 14];
  const left = Math.min(x - frame.left - tip.offsetWidth / 2, frame.width - tip.offsetWidth);
  const fits = y + gap + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, left)}px`;
  tip.style.top = `${y - frame.top + (fits ? gap : -2 * gap - tip.offsetHeight)}px`;
}

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
const FORMATS = {
  text: String,
  number: numberFormat({ maximumFractionDigits: 3 }),
  percent: numberFormat({ style: "percent", minimumFractionDigits: 1 }),
  decimal: numberFormat({ minimumFractionDigits: 2, maximumFractionDigits: 2 }),
};
// So that a small value is not shown as zero.
const SMALL_FORMATS = {
  number: numberFormat({ maximumSignificantDigits: 3 }),
  percent: numberFormat({ style: "percent", maximumSignificantDigits: 2 }),
};

function shown(value, style) {
  if (value === null) return "\u2013";
  const isSmall = value !== 0 && Math.abs(value) < 0.01;
  return ((isSmall && SMALL_FORMATS[style]) || FORMATS[style])(value);
}
