"use strict";
// What the widgets share. Values reach the document as text nodes only.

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
