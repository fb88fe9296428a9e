"use strict";
// What the other scripts share. Text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("overview").textContent);
const dtypes = new Map(data.dtypes.map((dtype) => [dtype.name, dtype]));
const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const fails = (verdict) => data.verdicts[verdict].fails;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter((child) => child));
  return made;
}

function verdictMark(verdict) {
  return element("span", `mark ${verdict}${fails(verdict) ? " fails" : ""}`, data.verdicts[verdict].mark);
}

const sideName = (side) => [element("span", "number", `${side + 1}`), " ", data.sides[side].name];

function shownSides() {
  return [...document.querySelectorAll("#sides input")].flatMap((box, side) => (box.checked ? [side] : []));
}
