"use strict";
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const cards = $$("main > article");
const dialog = $("dialog");
const parsedFrames = new WeakMap();
let enlarged;

function filter() {
  const group = $("[data-show][aria-pressed=true]").dataset.show;
  const text = $("#search").value.trim().toLowerCase();
  for (const card of cards) {
    const named = $("h3", card).textContent.toLowerCase().includes(text);
    card.hidden = !named || (group !== "" && card.dataset.group !== group);
  }
  $("#nothing").hidden = cards.some((card) => !card.hidden);
}

function showSlice(slider) {
  const viewer = slider.closest(".viewer");
  if (!parsedFrames.has(viewer)) {
    parsedFrames.set(viewer, JSON.parse($("script", viewer).textContent));
  }
  const frame = parsedFrames.get(viewer)[slider.value];
  const sources = frame.views.flat();
  $$("img", viewer).forEach((image, index) => (image.src = sources[index]));
  $("output", viewer).textContent = frame.number;
}

function stepSlice(by) {
  const slider = $("input[type=range]", dialog);
  if (!slider) return;
  slider.stepUp(by);
  showSlice(slider);
}

function enlarge(card) {
  if (!card) return;
  enlarged = card;
  const copy = card.cloneNode(true);
  copy.removeAttribute("id");
  copy.hidden = false;
  $("#enlarged").replaceChildren(copy);
  if (!dialog.open) dialog.showModal();
}

function stepCase(by) {
  const shown = cards.filter((card) => !card.hidden || card === enlarged);
  enlarge(shown[shown.indexOf(enlarged) + by]);
}

for (const button of $$("[data-show]")) {
  button.onclick = () => {
    for (const other of $$("[data-show]")) other.setAttribute("aria-pressed", other === button);
    filter();
  };
}
for (const link of $$("#next a")) {
  link.onclick = (event) => {
    event.preventDefault();
    enlarge($(link.hash));
  };
}
$("#search").oninput = filter;
$("#previous").onclick = () => stepCase(-1);
$("#following").onclick = () => stepCase(1);
$("#close").onclick = () => dialog.close();
$("main").onclick = ({ target }) => enlarge(target.closest(".stage")?.closest("article"));
dialog.onclick = ({ target }) => target === dialog && dialog.close();
dialog.onwheel = (event) => event.target.closest(".viewer") && stepSlice(Math.sign(event.deltaY));
document.oninput = ({ target }) => target.type === "range" && showSlice(target);
document.onkeydown = (event) => {
  if (event.target.type === "search" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.toLowerCase() === "o") $("#outlines").click();
  const action = {
    ArrowLeft: () => stepCase(-1),
    ArrowRight: () => stepCase(1),
    ArrowUp: () => stepSlice(1),
    ArrowDown: () => stepSlice(-1),
  }[event.key];
  if (dialog.open && action) {
    event.preventDefault();
    action();
  }
};
$("#outlines").onchange = ({ target }) => document.body.classList.toggle("bare", !target.checked);
