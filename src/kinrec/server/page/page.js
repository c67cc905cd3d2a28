// Ids and titles reach the document only as text nodes; the page's policy forbids any other way.
const K = 10;
const DIAL_STEPS = 40;
const RELATED = 12;
const SOURCES = {
  popular: "Popular now",
  attributes: "Popular with users of similar attributes",
  personal: "Fits the history as a whole",
};

const $ = (id) => document.getElementById(id);
const state = { model: null, user: null, basket: new Map(), focus: null };
const known = new Map();
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const isRating = () => state.model.task === "rating";

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== false));
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS($("tail").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

async function ask(path, question) {
  const key = sessionStorage.getItem("key");
  const headers = { "content-type": "application/json" };
  if (key) headers.authorization = `Bearer ${key}`;
  const options = question ? { method: "POST", body: JSON.stringify(question) } : {};
  const response = await fetch(path, { headers, ...options }).catch(() => {
    throw new Error("The server does not answer. Is kinrec serve still running?");
  });
  const answer = await response.json();
  if (response.status === 401) showLock(true);
  if (!response.ok) throw new Error(response.status === 401 && !key ? "" : answer.detail);
  if (question && answer.version !== state.model.version) await loadModel();
  return answer;
}

// Answers can overtake each other, so a view that was called again drops its earlier result.
function view(prepare) {
  let turn = 0;
  return async (...inputs) => {
    const own = ++turn;
    try {
      const draw = await prepare(...inputs);
      if (own === turn) draw();
    } catch (error) {
      if (own === turn) showProblem(error.message);
    }
  };
}

function showProblem(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
}

function showLock(isLocked) {
  $("unlock").hidden = !isLocked;
  $("finder").hidden = document.querySelector("main").hidden = isLocked;
  if (isLocked) $("key").focus();
}

async function loadModel() {
  const model = (state.model = await ask("model"));
  known.clear();
  const sizes = [count(model.users, "user"), count(model.items, "item"), count(model.events, "event")];
  $("facts").textContent = [model.model, ...sizes].join(" · ");
  $("basket-name").textContent = isRating() ? "New ratings" : "Basket";
  $("dial").max = Math.min(DIAL_STEPS, Math.max(model.items - K, 0));
}

function remember(items) {
  for (const each of items) known.set(each.item, each);
}

async function describe(ids) {
  const items = [...new Set(ids)].filter((id) => !known.has(id));
  if (items.length) remember((await ask("items", { items })).items);
}

const about = (id) => known.get(id) ?? { title: "", popularity: 0, place: state.model.items };
const title = (id) => about(id).title || id;
const text = (words) => el("bdi", {}, words);
const hint = (...words) => el("p", { className: "hint" }, ...words);
const itemLink = (id, className) =>
  el("button", { className, onclick: () => showItem(id) }, text(title(id)));

function gauge(label, share, className = "") {
  const bar = el("div");
  bar.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  const track = el("div", { className: "track" }, bar);
  return el("div", { className: `gauge ${className}` }, label, track);
}

function popularityGauge(id) {
  const { popularity } = about(id);
  return gauge(count(popularity, "user"), popularity / (state.model.popularity[0][1] || 1));
}

function addButton(id) {
  const properties = { ariaLabel: `Add ${title(id)}`, disabled: state.basket.has(id) };
  return el("button", { className: "round", onclick: () => add(id), ...properties }, "+");
}

function add(id) {
  state.basket.set(id, state.model.scale?.[1]);
  state.focus = id;
  update();
}

function chooseUser(user) {
  state.user = user;
  state.focus = null;
  update();
}

function update() {
  showProblem("");
  showUser();
  showBasket();
  showList();
  if (state.focus !== null) showItem(state.focus);
}

const showUser = view(async () => {
  const { user } = state;
  $("clear-user").hidden = user === null;
  if (user === null) {
    const { users } = await ask("search", { k: 4 });
    const chips = users.map((each) =>
      el("button", { className: "chip", onclick: () => chooseUser(each) }, text(each)));
    return () => $("user").replaceChildren(
      hint("A new visitor. Search for a user, or try one:"), el("div", { className: "chips" }, chips));
  }
  const taken = await ask("history", { user });
  remember(taken.items);
  const shown = taken.count > taken.items.length ? `; ${taken.items.length} are shown` : "";
  return () => $("user").replaceChildren(
    el("h3", {}, text(user)),
    hint(`${count(taken.count, "item")} in the stored history${shown}`),
    el("div", { className: "chips" }, taken.items.map(({ item }) => itemLink(item, "chip"))),
  );
});

function ratingChoice(id) {
  const [low, high] = state.model.scale;
  const steps = Number.isInteger(high - low) && high - low <= 10 ? high - low : 9;
  const options = Array.from({ length: steps + 1 }, (_, step) => {
    const value = step === steps ? high : low + ((high - low) * step) / steps;
    return new Option(`${+value.toFixed(2)} ★`, value, false, value === state.basket.get(id));
  });
  const onchange = ({ target }) => {
    state.basket.set(id, +target.value);
    showList();
  };
  return el("select", { ariaLabel: `Rating of ${title(id)}`, onchange }, options);
}

function showBasket() {
  const rows = [...state.basket.keys()].map((id) => {
    const onclick = () => {
      state.basket.delete(id);
      update();
    };
    const remove = el("button", { className: "round", ariaLabel: `Remove ${title(id)}`, onclick }, "×");
    return el("li", {}, itemLink(id, "name"), isRating() && ratingChoice(id), remove);
  });
  const empty = el("li", { className: "hint" }, "Search for an item, or press + beside one.");
  $("basket").replaceChildren(...(rows.length ? rows : [empty]));
  $("clear-basket").hidden = !rows.length;
}

const showList = view(async () => {
  const { user, basket } = state;
  const depth = K + $("dial").valueAsNumber;
  $("dial-value").value = depth > K ? `${K} least popular of the best ${depth}` : "off";
  const question = user === null ? {} : { user };
  if (basket.size || user === null) {
    question.history = isRating() && basket.size ? Object.fromEntries(basket) : [...basket.keys()];
  }
  Object.assign(question, { k: K, explain: true, rerank: depth });
  const [answer, plain] = await Promise.all([
    ask("recommend", question),
    depth > K && ask("recommend", { ...question, explain: false, rerank: K }),
  ]);
  const listed = answer.items.map(({ item }) => item);
  const best = (plain || answer).items.map(({ item }) => item);
  await describe([...listed, ...best, ...answer.items.flatMap(({ reasons }) => reasons)]);
  return () => {
    drawList(answer, best);
    drawTail(listed, best);
    $("request").textContent = `POST /recommend\n${JSON.stringify(question)}`;
    if (state.focus === null && listed.length) showItem(listed[0]);
  };
});

function measureOf(entries) {
  const [first = {}] = entries;
  const most = (name) => Math.max(...entries.map((entry) => entry[name])) || 1;
  if ("rating" in first) {
    const [low, high] = state.model.scale;
    return ["Rating", ({ rating }) => [`${rating.toFixed(1)} ★`, (rating - low) / (high - low || 1)]];
  }
  if ("probability" in first) {
    const percent = (chance) => `${(100 * chance).toFixed(chance < 0.01 ? 2 : 1)}%`;
    return ["Probability", ({ probability }) => [percent(probability), probability / most("probability")]];
  }
  return ["Score", ({ score }) => [score.toPrecision(3), score / most("score")]];
}

function noteOn(answer, measure) {
  const notes = [];
  const days = Math.round(state.model.horizon_seconds / 86400);
  if (!answer.items.length) notes.push("No item is left to recommend.");
  else if (answer.source === "popular") notes.push("With no history to go by, these are popular items.");
  else if (measure === "Rating") notes.push("With the rating that the model expects for each.");
  else if (measure === "Probability" && state.user !== null && days) {
    notes.push(`With the probability that each is taken within ${count(days, "day")}.`);
  }
  if (answer.unknown_items.length) notes.push(`Not in this model: ${answer.unknown_items.join(", ")}.`);
  const rules = Object.keys(state.model.rules);
  if (rules.length) notes.push(`Standing rules apply: ${rules.join(", ")}.`);
  return notes.join(" ");
}

function drawList(answer, best) {
  const [measure, reading] = measureOf(answer.items);
  const basket = isRating() ? "these ratings" : "this basket";
  const whom = state.user === null ? [state.basket.size ? basket : "a new visitor"]
    : [text(state.user), state.basket.size ? `, with ${basket}` : ""];
  $("heading").replaceChildren("Recommended for ", ...whom);
  $("measure").textContent = measure;
  $("note").textContent = noteOn(answer, measure);
  $("list").replaceChildren(...answer.items.map((entry, place) => {
    const { item, reasons, source } = entry;
    const because = reasons.flatMap((each, at) => [at ? ", " : "Because of ", text(title(each))]);
    const row = el("li", { className: "row" },
      el("span", { className: "rank" }, `${place + 1}`),
      el("div", {},
        itemLink(item, "name"),
        title(item) !== item && el("small", {}, text(item)),
        !best.includes(item) && el("span", { className: "badge" }, "novel"),
        hint(because.length ? because : SOURCES[source] ?? source)),
      gauge(...reading(entry), "main"),
      popularityGauge(item),
      addButton(item));
    row.dataset.item = item;
    return row;
  }));
  markFocus();
}

function markFocus() {
  for (const row of $("list").children) row.classList.toggle("focused", row.dataset.item === state.focus);
}

function drawTail(listed, best) {
  const { popularity: curve, items: size } = state.model;
  // A large catalogue's head would be too thin to see on even scales.
  const scaled = (share) => share ** (size > 500 ? 0.4 : 1);
  const x = (place) => 6 + 268 * scaled((place - 1) / (size - 1 || 1));
  const y = (users) => 166 - 160 * scaled(users / (curve[0][1] || 1));
  const dot = (id, kind) => {
    const { place, popularity } = about(id);
    const circle = shape("circle", { cx: x(place), cy: y(popularity), r: kind === "dropped" ? 3.5 : 5, class: kind });
    circle.appendChild(shape("title", {})).textContent = title(id);
    return circle;
  };
  const novel = listed.filter((id) => !best.includes(id));
  $("tail").replaceChildren(
    shape("path", { d: `M6,170 ${curve.map(([place, users]) => `L${x(place)},${y(users)}`).join(" ")} V170 Z` }),
    ...best.filter((id) => !listed.includes(id)).map((id) => dot(id, "dropped")),
    ...listed.map((id) => dot(id, novel.includes(id) ? "novel" : "kept")),
  );
  const mean = (ids) => Math.round(ids.reduce((sum, id) => sum + about(id).popularity, 0) / (ids.length || 1));
  const change = novel.length ? `, down from ${mean(best).toLocaleString("en")} without the dial.` : ".";
  $("novelty").replaceChildren("A listed item has ", el("b", {}, count(mean(listed), "user")), ` on average${change}`);
}

const showItem = view(async (item) => {
  state.focus = item;
  markFocus();
  const k = state.model.has_orders ? RELATED / 2 : RELATED;
  const related = async (together) => (await ask("similar", { item, k, together })).items
    .filter(({ source }) => source !== "popular").map((entry) => entry.item);
  const [similar, together] = await Promise.all([related(false), state.model.has_orders ? related(true) : []]);
  await describe([item, ...similar, ...together]);
  const rows = (ids, otherwise = "None are known.") => (ids.length
    ? ids.map((id) => el("li", {}, itemLink(id, "name"), popularityGauge(id), addButton(id)))
    : [el("li", { className: "hint" }, otherwise)]);
  return () => {
    const { popularity, place } = about(item);
    $("focus").replaceChildren(
      el("h3", {}, text(title(item))),
      hint(text(item), ` · ${count(popularity, "user")} · no. ${place.toLocaleString("en")} by popularity`));
    $("similar").replaceChildren(...rows(similar));
    $("together").replaceChildren(
      ...(state.model.has_orders ? rows(together) : rows([], "This needs a log with an order column.")));
  };
});

function openFound(isOpen) {
  $("found").hidden = !isOpen;
  $("search").ariaExpanded = isOpen;
}

const showFound = view(async () => {
  const typed = $("search").value;
  const { items, users } = await ask("search", { text: typed, k: 6 });
  remember(items);
  const option = (name, detail, choose) => {
    const onclick = () => {
      $("search").value = "";
      openFound(false);
      choose();
    };
    return el("div", { role: "option", onclick }, text(name), el("small", {}, detail));
  };
  const itemOptions = items.map(({ item, popularity }) =>
    option(title(item), [text(item), ` · ${count(popularity, "user")}`], () => add(item)));
  const userOptions = users.map((user) => option(user, "user", () => chooseUser(user)));
  const options = users[0] === typed.trim() ? [...userOptions, ...itemOptions] : [...itemOptions, ...userOptions];
  return () => {
    $("found").replaceChildren(...(options.length ? options : [hint("No item or user matches.")]));
    highlight(0);
    openFound(document.activeElement === $("search"));
  };
});

function highlight(step) {
  const options = [...$("found").querySelectorAll("[role=option]")];
  const from = Math.max(options.findIndex((each) => each.ariaSelected === "true"), 0);
  options.forEach((each, at) => {
    each.ariaSelected = at === (from + step + options.length) % options.length;
    each.id = each.ariaSelected === "true" ? "highlighted" : "";
  });
  $("search").setAttribute("aria-activedescendant", "highlighted");
}

let searching;
$("search").oninput = $("search").onclick = () => {
  searching = showFound();
};
$("search").onblur = () => openFound(false);
$("found").onmousedown = (event) => event.preventDefault(); // The search field keeps the focus.
$("search").onkeydown = async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    highlight(step);
  } else if (event.key === "Escape") {
    openFound(false);
  } else if (event.key === "Enter" && !event.isComposing) {
    await searching;
    if (!$("found").hidden) $("highlighted")?.click();
  }
};
$("dial").oninput = () => showList();
$("clear-user").onclick = () => chooseUser(null);
$("clear-basket").onclick = () => {
  state.basket.clear();
  state.focus = null;
  update();
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", $("key").value.trim());
  start();
};

const start = view(async () => {
  await loadModel();
  return () => {
    showLock(false);
    update();
  };
});
start();
