"use strict";

// Sorting. A cell without a number goes last in either direction.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  const collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      const compare = (a, b) => {
        if (!("value" in a.dataset)) return sign * collator.compare(a.textContent, b.textContent);
        const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
        return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
      };
      table.tBodies[0].append(...[...rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
    });
  });
}

// Hover. Without this script, the browser shows the same titles itself, but late and not on touch.
const REACH = 16;
const tip = document.getElementById("tip");
let lit = null;

for (const title of document.querySelectorAll("svg title")) {
  title.parentNode.dataset.tip = title.textContent;
  title.remove();
}

function nearest(event) {
  const svg = event.target.closest("svg");
  if (!svg) return null;
  const matrix = svg.getScreenCTM();
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix.inverse());
  let [found, least] = [event.target.closest("[data-tip]"), REACH / matrix.a];
  for (const dot of svg.querySelectorAll("circle[data-tip]")) {
    const distance = Math.hypot(dot.cx.baseVal.value - pointer.x, dot.cy.baseVal.value - pointer.y);
    if (distance <= least) [found, least] = [dot, distance];
  }
  return found;
}

function hover(event) {
  lit?.classList.remove("lit");
  lit = nearest(event);
  tip.hidden = !lit;
  if (!lit) return;
  lit.classList.add("lit");
  tip.textContent = lit.dataset.tip;
  tip.style.left = "0";
  const left = Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const above = event.clientY - tip.offsetHeight - 12;
  tip.style.left = `${scrollX + Math.max(left, 0)}px`;
  tip.style.top = `${scrollY + (above < 0 ? event.clientY + 20 : above)}px`;
}

document.body.addEventListener("pointermove", hover);
document.body.addEventListener("pointerdown", hover);

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not(.screen)")) details.open = true;
});
