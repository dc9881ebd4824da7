// The address is the only state: `#direction=worse&search=orders`, or the id of one change.
const form = document.getElementById("filters");
const byId = id => document.getElementById(id);
const sections = [...document.querySelectorAll("section")].map(element => ({
  element,
  changes: [...element.querySelectorAll(".change")].map(change => ({
    ...change.dataset,
    element: change,
    search: `${change.firstElementChild.textContent} ${change.dataset.search}`.toLowerCase(),
  })),
}));

function fill(change) {
  const unparsed = change.querySelector(".body > noscript");
  if (unparsed) unparsed.parentNode.innerHTML = unparsed.textContent;
}

function show() {
  const address = location.hash.slice(1);
  const wanted = Object.fromEntries(new URLSearchParams(address));
  for (const field of form.querySelectorAll("[name]")) {
    const value = wanted[field.name] ?? "";
    if (field.type === "radio") field.checked = field.value === value;
    else field.value = value;
  }
  const words = (wanted.search ?? "").toLowerCase().split(/\s+/);
  const counts = {"": 0};
  let shown = 0, total = 0;
  for (const {element, changes} of sections) {
    let here = 0;
    for (const one of changes) {
      // What names no engine, such as a removed claim, concerns them all.
      const fits = (!wanted.kind || one.kind === wanted.kind)
        && (!wanted.engine || !one.engine || one.engine === wanted.engine)
        && words.every(word => one.search.includes(word));
      for (const key of fits ? ["", one.direction] : []) counts[key] = (counts[key] ?? 0) + 1;
      const visible = fits && (!wanted.direction || one.direction === wanted.direction);
      if (one.element.hidden === visible) one.element.hidden = !visible;
      here += visible;
    }
    element.hidden = !here;
    element.querySelector("h2 b")?.replaceChildren(here);
    shown += here;
    total += changes.length;
  }
  for (const radio of form.querySelectorAll("[type=radio]")) {
    radio.nextElementSibling.textContent = counts[radio.value] ?? 0;
  }
  const filtered = Boolean(wanted.direction || wanted.kind || wanted.engine || wanted.search);
  byId("shown").textContent = filtered ? `${shown} of ${total} shown` : "";
  byId("clear").hidden = !filtered;
  byId("nothing").hidden = !filtered || shown > 0;
  const linked = address && byId(address);
  if (linked?.matches?.(".change")) {
    fill(linked);
    linked.open = true;
    linked.scrollIntoView();
  }
}

let typing = false;
function go(filters, replace) {
  history[replace ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(filters)}`);
  show();
}

form.addEventListener("input", event => {
  // One search is one step back, however many letters it has.
  const searching = event.target.name === "search";
  go([...new FormData(form)].filter(([, value]) => value), searching && typing);
  typing = searching;
});
form.addEventListener("submit", event => event.preventDefault());
byId("clear").addEventListener("click", () => { typing = false; go([]); });
addEventListener("popstate", () => { typing = false; show(); });
addEventListener("toggle", event => event.target.matches(".change") && fill(event.target), true);
show();
