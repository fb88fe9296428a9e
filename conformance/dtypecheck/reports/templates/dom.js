"use strict";
// What the other scripts share. Text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("overview").textContent);
const dtypes = new Map(data.dtypes.map((dtype, position) => [dtype.name, { ...dtype, position }]));
const states = new Map(Object.entries(data.states));
const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const fails = (state) => states.get(state).fails;
const few = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat(Infinity).filter((child) => child));
  return made;
}

function sign(state) {
  const made = element("span", `mark ${state}${fails(state) ? " fails" : ""}`, states.get(state).sign);
  made.ariaHidden = true;
  return made;
}

const sideName = (side) => [data.sides.length > 1 && element("span", "number", `${side + 1}`), " ", data.sides[side].name];

let allExamples = null;
const exampleAt = (position) => (allExamples ??= JSON.parse(byId("examples").textContent))[position];
