// Labels are users' text, so they only ever become text nodes.

const $ = (id) => document.getElementById(id);
const shown = (entry) => entry.name || entry.label;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A display name, with the label beside it. <bdi> keeps right-to-left text from reordering the rest.
function named(entry) {
  const label = shown(entry) === entry.label ? [] : [element("small", {}, entry.label)];
  return [element("bdi", {}, shown(entry)), ...label];
}

async function call(method, request) {
  const token = $("token").value.trim();
  const response = await fetch(`v1/${method}`, {
    method: "POST",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(request),
  });
  $("sign-in").hidden = response.status !== 401;
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

// Returns a function that shows what a request gives, unless a later one has been made meanwhile.
function latestOnly() {
  let latest = 0;
  return async (request, show, fail = (error) => ($("message").textContent = error.message)) => {
    const number = ++latest;
    try {
      const response = await request;
      if (number === latest) show(response);
    } catch (error) {
      if (number === latest) fail(error);
    }
  };
}

// One of head, relation and tail: a field that completes names, and remembers whose name it shows.
class Part {
  constructor(id) {
    this.input = $(id);
    this.list = this.input.nextElementSibling;
    this.kind = id === "relation" ? "KIND_RELATION" : "KIND_ENTITY";
    this.update = latestOnly();
    this.reset();
    this.input.addEventListener("input", () => {
      this.offer(this.entries);
      this.complete();
    });
    this.input.addEventListener("click", () => this.complete());
    this.input.addEventListener("blur", () => this.close());
    this.input.addEventListener("keydown", (event) => this.steer(event));
  }

  reset() {
    this.input.value = "";
    this.chosen = null;
    this.offer([]);
  }

  close() {
    this.offer([]);
    this.update([], () => {});
  }

  lookUp() {
    return call("Lookup", { model: $("model").value, kind: this.kind, prefix: this.input.value, limit: 8 });
  }

  // A late reply must not take away what the arrow keys have just picked.
  complete() {
    const picked = (entry) => entry.label === this.entries[this.active]?.label;
    this.update(this.lookUp(), ({ entries }) => this.offer(entries, entries.findIndex(picked)));
  }

  offer(entries, active = -1) {
    Object.assign(this, { entries, active });
    this.list.hidden = entries.length === 0;
    const item = (entry, i) => {
      const onmousedown = () => this.choose(entry);
      return element("li", { role: "option", ariaSelected: i === active, onmousedown }, ...named(entry));
    };
    this.list.replaceChildren(...entries.map(item));
  }

  steer(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && this.entries.length) {
      const count = this.entries.length;
      this.offer(this.entries, (Math.max(this.active, step > 0 ? -1 : 0) + step + count) % count);
    } else if (event.key === "Enter" && this.active >= 0) {
      this.choose(this.entries[this.active]);
    } else if (event.key === "Escape") {
      this.close();
    } else {
      return;
    }
    event.preventDefault();
  }

  choose(entry) {
    this.chosen = entry;
    this.input.value = shown(entry);
    this.close();
    if (parts.filter((part) => part.input.value).length === 2) predict();
  }

  // What was typed is a label, unless it is the name of what was chosen, or of only one thing.
  async label() {
    const text = this.input.value;
    if (this.chosen && shown(this.chosen) === text) return this.chosen.label;
    if (text === "" || text === "?") return "";
    const { entries } = await this.lookUp();
    const bearers = entries.filter((entry) => entry.name === text);
    return bearers.length === 1 && !entries.some((entry) => entry.label === text) ? bearers[0].label : text;
  }
}

const parts = ["head", "relation", "tail"].map((id) => new Part(id));
const updateAnswers = latestOnly();

function confidenceOf(answer) {
  if (answer.known) return [element("span", { className: "known" }, "✓ known fact")];
  if (answer.confidence === undefined) return [];
  const filled = element("span", {});
  filled.style.width = `${100 * answer.confidence}%`;
  return [element("span", { className: "bar" }, filled), answer.confidence.toFixed(2)];
}

// A path as a chain of entities, with an arrow for each fact.
function drawingOf({ steps, confidence, support, tested }) {
  const text = (step, part) => step.names[part] || step.fact[part];
  const node = (step, first) => element("bdi", { className: "node" }, text(step, first === step.reversed ? "tail" : "head"));
  const edge = (step) => element("bdi", { className: step.reversed ? "edge reversed" : "edge" }, text(step, "relation"));
  const record = element("small", { title: `Such paths were right ${support} of ${tested} times` }, confidence.toFixed(2));
  return element("div", { className: "path" }, node(steps[0], true), ...steps.flatMap((step) => [edge(step), node(step, false)]), record);
}

function rowOf(answer, i) {
  const links = answer.known ? [] : answer.links.map((link) => link.relation);
  const linked = links.length ? [element("small", {}, `already linked by ${links.join(", ")}`)] : [];
  return element(
    "tr",
    {},
    element("td", { className: "number" }, `${i + 1}`),
    element("td", {}, ...named(answer), ...linked, ...(answer.known ? [] : answer.reasons.map(drawingOf))),
    element("td", {}, ...confidenceOf(answer)),
    element("td", { className: "number" }, answer.score.toFixed(3)),
  );
}

function showAnswers(response, message = "") {
  $("message").textContent = message;
  $("answers").hidden = !response;
  $("answers").tBodies[0].replaceChildren(...(response?.predictions ?? []).map(rowOf));
  $("source").textContent = response
    ? `${response.exact ? "Exact" : "Approximate"} search of version ${response.model_version}${response.reranked ? ", re-ranked" : ""}`
    : "";
}

function predict() {
  const ask = async () => {
    const [head, relation, tail] = await Promise.all(parts.map((part) => part.label()));
    const rerank = $("rerank").checked;
    const options = { include_known: $("known").checked, rerank, explain: rerank ? 2 : 0 };
    return call("Predict", { model: $("model").value, head, relation, tail, ...options });
  };
  parts.forEach((part) => part.close());
  updateAnswers(ask(), showAnswers, (error) => showAnswers(null, error.message));
}

function showModels({ models }) {
  $("model").replaceChildren(...models.map((model) => new Option(model.name, model.name)));
  $("model").hidden = $("query").hidden = models.length === 0;
  $("model").onchange = () => {
    const { model, entities, triples } = models[$("model").selectedIndex];
    const count = (number) => Number(number).toLocaleString("en");
    $("about").textContent = `${model}, ${count(entities)} entities, ${count(triples)} facts`;
    parts.forEach((part) => part.reset());
    updateAnswers(null, showAnswers);
  };
  models.length ? $("model").onchange() : showAnswers(null, "No model is loaded yet.");
}

const listModels = () => updateAnswers(call("ListModels", {}), showModels);
for (const [form, act] of [["query", predict], ["sign-in", listModels]]) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}
for (const box of ["known", "rerank"]) $(box).addEventListener("change", () => $("answers").hidden || predict());
listModels();
