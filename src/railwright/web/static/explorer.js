// Every page works without this. It adds suggestions, arrow keys, and reloading after an edit.
"use strict";

function suggesting(input, number, choose) {
  const list = document.createElement("ul");
  Object.assign(list, { id: `suggestions-${number}`, className: "suggestions", role: "listbox", hidden: true });
  list.ariaLabel = "Suggestions";
  input.after(list);
  input.setAttribute("role", "combobox");
  input.setAttribute("aria-controls", list.id);
  input.ariaExpanded = "false";
  let hits = [], chosen = -1, requestNumber = 0, timer;

  function mark(place) {
    chosen = place;
    [...list.children].forEach((item, n) => (item.ariaSelected = String(n === place)));
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  }

  function offer(suggestions) {
    hits = suggestions;
    list.replaceChildren(...hits.map((hit, n) => {
      const item = document.createElement("li"), about = document.createElement("span");
      Object.assign(item, { id: `${list.id}-${n}`, role: "option", textContent: hit.name });
      about.textContent = [hit.kind, hit.about].filter(Boolean).join(" · ");
      item.append(about);
      item.addEventListener("mousedown", (event) => (event.preventDefault(), choose(hit)));
      return item;
    }));
    list.hidden = !hits.length;
    input.ariaExpanded = String(!list.hidden);
    mark(-1);
  }

  async function ask() {
    const turn = requestNumber, query = new URLSearchParams(new FormData(input.form));
    query.set("q", input.value);
    const suggestions = await fetch(`/suggest?${query}`).then((reply) => reply.json()).catch(() => []);
    if (turn === requestNumber) offer(suggestions);
  }

  function forget() {
    requestNumber++;
    clearTimeout(timer);
  }

  input.addEventListener("input", () => (forget(), mark(-1), (timer = setTimeout(ask, 90))));
  input.addEventListener("blur", () => (forget(), offer([])));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && hits.length) mark(chosen < 0 && step < 0 ? hits.length - 1 : (chosen + step + hits.length) % hits.length);
    else if (event.key === "Enter" && chosen >= 0) choose(hits[chosen]);
    else if (event.key === "Escape" && hits.length) offer([]);
    else return;
    event.preventDefault();
  });
}

// A drawing with hundreds of links is one Tab stop. An arrow key moves to the nearest link in that direction.
function roving(group) {
  const links = [...group.querySelectorAll("a[href]")];
  const middle = (link) => {
    const box = link.getBoundingClientRect();
    return [box.x + (group.tagName === "TABLE" ? 0 : box.width / 2), box.y + box.height / 2];
  };
  const enter = (link) => links.forEach((other) => other.setAttribute("tabindex", other === link ? "0" : "-1"));
  enter(links.find((link) => link.ariaCurrent) ?? links[0]);
  group.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!direction || event.altKey || event.metaKey || !links.includes(event.target)) return;
    const [x, y] = middle(event.target);
    let nearest, lowestCost = Infinity;
    for (const link of links) {
      const [dx, dy] = middle(link).map((value, n) => value - [x, y][n]);
      const along = dx * direction[0] + dy * direction[1], cost = along + 4 * Math.abs(dx * direction[1] + dy * direction[0]);
      if (along > 1 && cost < lowestCost) [nearest, lowestCost] = [link, cost];
    }
    if (!nearest) return;
    event.preventDefault();
    enter(nearest);
    nearest.focus();
  });
}

async function follow() {
  const note = document.getElementById("connection");
  const state = await fetch("/state", { signal: AbortSignal.timeout(30000) }).then((reply) => reply.json()).catch(() => null);
  const active = document.activeElement, typing = active?.tagName === "INPUT" && active.value !== active.defaultValue;
  const stale = state && state.stamp !== document.body.dataset.stamp;
  if (stale && !typing) return location.reload();
  const message = !state ? "The explorer does not answer. This page may be out of date."
    : state.busy ? "Reading the edit…" : stale ? "The design has changed. This page is out of date." : "";
  if (note.textContent !== message) note.textContent = message;
  note.hidden = !message;
  note.classList.toggle("bad", !state);
  setTimeout(follow, 700);
}

const search = document.getElementById("search");
suggesting(search, 0, (hit) => location.assign(hit.url));
document.querySelectorAll("input.suggested").forEach((input, n) =>
  suggesting(input, n + 1, (hit) => ((input.value = hit.target), input.form.requestSubmit())));
document.querySelectorAll(".roving").forEach(roving);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.tagName === "INPUT" || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
  search.focus();
});
setTimeout(follow, 700);
