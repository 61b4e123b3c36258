// Picking variants, and unfolding sections. Names are only ever read from the page and written back as text.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const picker = document.getElementById("picker");
const boxes = all("#variants input");
const names = boxes.map((box) => box.parentElement.textContent);
const palette = picker.dataset.palette.split(" ");
const colours = new Map(boxes.flatMap((box, index) => (box.checked ? [[index, box.dataset.colour]] : [])));

// Each row or confusion matrix, with the variants that it names.
const entries = all("figure.confusion").map((card) => [card, [Number(card.dataset.index)]]);
for (const table of all("table:has(thead)")) {
  const columns = all("th", table).flatMap((th, at) => (["variant", "reference"].includes(th.textContent) ? [at] : []));
  for (const row of table.tBodies[0].rows) {
    const named = columns.map((at) => names.indexOf(row.cells[at].textContent)).filter((index) => index >= 0);
    if (named.length) entries.push([row, named]);
  }
}

function legendEntry(text, colour) {
  const entry = document.createElement("span");
  entry.textContent = text;
  entry.style.setProperty("--colour", colour);
  return entry;
}

function paint() {
  const colourOf = (index) => colours.get(index) ?? picker.dataset.grey;
  boxes.forEach((box, index) => {
    box.checked = colours.has(index);
    box.style.setProperty("--colour", colourOf(index));
  });
  for (const drawn of all("svg [data-variant]")) {
    const index = Number(drawn.dataset.variant);
    drawn.style.setProperty("--colour", colourOf(index));
    drawn.classList.toggle("unpicked", !colours.has(index));
    if (colours.has(index)) drawn.parentNode.append(drawn); // In front of the grey ones.
  }
  for (const [element, named] of entries) {
    const picked = named.find((index) => colours.has(index));
    element.classList.toggle("picked", picked !== undefined);
    element.classList.toggle("unpicked", picked === undefined);
    element.style.setProperty("--colour", colourOf(picked));
  }
  const others = names.length - colours.size;
  for (const legend of all(".legend")) {
    legend.replaceChildren(...[...colours].map(([index, colour]) => legendEntry(names[index], colour)));
    if (others) legend.append(legendEntry(`${others} other variant${others > 1 ? "s" : ""}`, picker.dataset.grey));
  }
  document.body.classList.toggle("many", others > 0);
}

function pick(index) {
  const uses = (colour) => [...colours.values()].filter((used) => used === colour).length;
  if (!colours.has(index)) colours.set(index, palette.reduce((best, each) => (uses(each) < uses(best) ? each : best)));
}

function on(id, event, act) {
  document.getElementById(id).addEventListener(event, (happened) => {
    act(happened.target);
    paint();
  });
}

on("variants", "change", (box) => (box.checked ? pick(boxes.indexOf(box)) : colours.delete(boxes.indexOf(box))));
on("pick-all", "click", () => boxes.forEach((box, index) => box.parentElement.hidden || pick(index)));
on("pick-none", "click", () => colours.clear());
on("only-picked", "change", (box) => document.body.classList.toggle("only-picked", box.checked));
on("find", "input", (field) => {
  const wanted = field.value.toLowerCase();
  boxes.forEach((box, index) => (box.parentElement.hidden = !names[index].toLowerCase().includes(wanted)));
});

for (const link of all("a[href^='#']")) {
  link.addEventListener("click", () => document.querySelector(link.hash).closest("details")?.setAttribute("open", ""));
}
for (const picture of all(".case")) picture.addEventListener("click", () => picture.classList.toggle("enlarged"));

let folded = [];
addEventListener("beforeprint", () => (folded = all("details:not([open])")).forEach((each) => (each.open = true)));
addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)));

picker.hidden = names.length < 2;
paint();
