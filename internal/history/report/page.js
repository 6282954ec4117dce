"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, inside = byId("timeline")) => [...inside.querySelectorAll(selector)];
const text = (element, selector) => element.querySelector(selector)?.textContent ?? "";

const calls = all(".call").map((element) => ({
  element,
  tool: text(element, ".what b"),
  outcome: text(element, ".tag"),
  undone: element.querySelector(".what .undone") !== null,
  summary: text(element, ".what code").toLowerCase(),
  files: all(".file", element).map((file) => ({ element: file, path: text(file, "code").toLowerCase() })),
}));
const groups = all(".group, .reads").map((element) => ({ element, wasOpen: element.open }));
let filtering = false;

function filter() {
  const file = byId("file").value.trim().toLowerCase();
  const tool = byId("tool").value;
  const outcome = byId("outcome").value;
  const wasFiltering = filtering;
  filtering = file !== "" || tool !== "" || outcome !== "";
  let shown = 0;
  for (const call of calls) {
    const changed = call.files.some((f) => f.path.includes(file));
    for (const f of call.files) {
      f.element.hidden = changed && !f.path.includes(file);
    }
    const matches =
      (changed || call.summary.includes(file)) &&
      (tool === "" || call.tool === tool) &&
      (outcome === "" || call.outcome === outcome || (outcome === "undone" && call.undone));
    call.element.hidden = !matches;
    shown += matches ? 1 : 0;
  }
  for (const group of groups) {
    if (!wasFiltering) {
      group.wasOpen = group.element.open;
    }
    group.element.hidden = filtering && group.element.querySelector(".call:not([hidden])") === null;
    group.element.open = filtering || group.wasOpen;
  }
  byId("count").value = filtering ? shown + " of " + calls.length + " match" : "";
}

function reveal() {
  const target = byId(location.hash.slice(1));
  if (target === null) {
    return;
  }
  if (target.closest("[hidden]") !== null) {
    byId("file").value = byId("tool").value = byId("outcome").value = "";
    filter();
  }
  for (let d = target.closest("details"); d !== null; d = d.parentElement.closest("details")) {
    d.open = true;
  }
  target.scrollIntoView();
  target.querySelector("summary")?.focus();
}

byId("filter").hidden = false;
byId("filter").addEventListener("input", filter);
byId("filter").addEventListener("change", filter);
byId("unfold").addEventListener("click", (event) => {
  const open = event.target.textContent === "Unfold all";
  for (const d of all(".group, .reads, details.call")) {
    d.open = open;
  }
  event.target.textContent = open ? "Fold all" : "Unfold all";
});

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all("details:not([open], .reads)", document);
  openedForPrint.forEach((d) => (d.open = true));
});
addEventListener("afterprint", () => openedForPrint.forEach((d) => (d.open = false)));
addEventListener("hashchange", reveal);
reveal();
