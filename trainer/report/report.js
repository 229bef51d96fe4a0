// Labels are users' text, so they only ever become text nodes.

const { name, model, test, recall, phases, dimensions, trials } = JSON.parse(document.getElementById("data").textContent);
const [BLUE, GREY, ORANGE] = ["#2f6fde", "#b4bac2", "#e07b20"];
const fixed = (number) => number.toFixed(3);
const count = (number) => number.toLocaleString("en");
const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;

function make(namespace, tag, attributes, children) {
  const made = document.createElementNS(`http://www.w3.org/${namespace}`, tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}
const html = (tag, attributes, ...children) => make("1999/xhtml", tag, attributes, children);
const svg = (tag, attributes, ...children) => make("2000/svg", tag, attributes, children);

function section(title, note, ...content) {
  document.body.append(html("section", {}, html("h2", {}, title), html("p", {}, note), ...content));
}

const figures = (...all) => html("div", { class: "figures" }, ...all);
const figure = (picture, caption) => html("figure", {}, picture, html("figcaption", {}, caption));

function table(headings, rows) {
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "scroll" }, html("table", {}, line("th", headings), ...rows.map((row) => line("td", row))));
}

// Round numbers that span the values.
function ticksFor(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const step = [1, 2, 5, 10].map((unit) => unit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step - 1e-9) - first);
  return Array.from({ length: steps + 1 }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

// Each series has `points` as [x, y], and a `colour`; it is a line unless it is `dotted`.
function plot(xTitle, yTitle, ...series) {
  const [width, height, left, bottom] = [440, 260, 46, 36];
  const [xs, ys] = [0, 1].map((axis) => ticksFor(series.flatMap(({ points }) => points.map((point) => point[axis]))));
  const scale = (ticks, from, to) => (value) => from + ((to - from) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const [x, y] = [scale(xs, left, width - 16), scale(ys, height - bottom, 22)];
  const marks = ({ points, colour, dotted }) =>
    dotted
      ? points.map((point) => svg("circle", { cx: x(point[0]), cy: y(point[1]), r: 3.5, fill: colour }))
      : svg("polyline", { points: points.map((point) => [x(point[0]), y(point[1])]).join(" "), fill: "none", stroke: colour, "stroke-width": 2 });
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": `${yTitle} against ${xTitle}` },
    ...ys.map((tick) => svg("line", { x1: left, x2: width - 16, y1: y(tick), y2: y(tick), stroke: "#e3e6ea" })),
    ...ys.map((tick) => svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick)),
    ...xs.map((tick) => svg("text", { x: x(tick), y: height - 20, "text-anchor": "middle" }, tick)),
    svg("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" }, xTitle),
    svg("text", { x: 0, y: 11 }, yTitle),
    ...series.flatMap(marks),
  );
}

const line = (rows, x, y, colour = BLUE) => ({ points: rows.map((row) => [row[x], row[y]]), colour });
const dots = (...args) => ({ ...line(...args), dotted: true });

function comparison({ mrr, baseline_mrr }) {
  const bar = (y, value, fill) => svg("rect", { y, height: 6, width: 120 * value, fill });
  return svg("svg", { width: 120, height: 13 }, bar(0, mrr, BLUE), bar(7, baseline_mrr, GREY));
}

function groups(title, named) {
  const figuresOf = (group) => [group.mrr, group.baseline_mrr, group.tail_mrr, group.head_mrr, group.hits_at_10].map(fixed);
  return table(
    [title, "Triples", "", "MRR", "Baseline", "Tail MRR", "Head MRR", "Hits@10"],
    named.map(([label, group]) => [label, count(group.triples), comparison(group), ...figuresOf(group)]),
  );
}

function verdict() {
  const { mirrored, trained_on: seen, validated_on: chosen, new: fresh } = test.by_mirror;
  const share = (group) => (group?.triples ?? 0) / test.triples;
  const weak = test.by_relation.filter((group) => group.triples >= 20 && group.mrr <= group.baseline_mrr);
  const error = test.confidence_error?.top_10;
  // Each is whether it applies, whether it is a warning, and its text.
  const findings = [
    [true, !test.beats_baseline, () =>
      `MRR is ${fixed(test.mrr)} on ${count(test.triples)} test triples, against ${fixed(test.baseline.mrr)} for always giving a relation's most frequent answers.`],
    [true, false, () => `The right answer is first for ${percent(test.hits_at_1)} of the questions, and in the top 10 for ${percent(test.hits_at_10)}.`],
    [test.reranked, false, () => `These figures are re-ranked. The embedding alone has MRR ${fixed(test.plain_mrr)}.`],
    [test.triples < 100, true, () => "With so few test triples, these figures are rough."],
    [seen, true, () => `${percent(share(seen))} of the test triples were trained on, and say nothing about prediction.`],
    [chosen, true, () => `${percent(share(chosen))} were validation triples, which the model was chosen by, so they flatter it.`],
    [mirrored, share(mirrored) > 0.05, () =>
      `${percent(share(mirrored))} have a mirror image in the training data.${fresh ? ` Without one, MRR is ${fixed(fresh.mrr)}.` : ""}`],
    [test.unknown_triples, test.unknown_triples > 0.05 * test.triples, () =>
      `${count(test.unknown_triples)} have a label that the model lacks, and are ranked at chance.`],
    [weak.length, true, () => `Relations with 20 test triples or more on which it does not beat the baseline: ${weak.length}.`],
    [error !== undefined, error > 0.05, () => `Confidence is off by ${fixed(error)} on average, over the top 10.`],
    ["accuracy" in test, false, () => `It tells true triples from false ones with accuracy ${fixed(test.accuracy)} and AUC ${fixed(test.auc)}.`],
    ["auc_pr" in test, false, () => `AUC-PR over the candidates is ${fixed(test.auc_pr)}.`],
  ];
  const items = findings.filter(([applies]) => applies).map(([, warns, text]) => html("li", warns ? { class: "warning" } : {}, text()));
  return html("ul", {}, ...items);
}

function histogram({ conclusion, path, confidence, bins }, pattern) {
  const tallest = Math.max(...bins);
  const bar = (value, i) => svg("rect", { x: 7 * i + 10, width: 6, y: 90 - (86 * value) / tallest, height: (86 * value) / tallest, fill: BLUE });
  const label = (text, i) => svg("text", { x: 10 + 126 * i, y: 104, "text-anchor": "middle" }, text);
  const body = path.map((step) => step.relation + (step.reversed ? " (reversed)" : "")).join(", then ");
  const picture = svg("svg", { width: 272, height: 108 }, ...bins.map(bar), ...["−π", "0", "π"].map(label));
  return figure(picture, `${pattern}: ${body} ⇒ ${conclusion} (${confidence.toFixed(2)})`);
}

function heatMap(types) {
  // Dimensions are ordered by the type in which each is strongest.
  const mean = (rows, column) => rows.reduce((sum, row) => sum + row[column], 0) / rows.length;
  const home = (column) => {
    const means = types.map(({ rows }) => mean(rows, column));
    return means.indexOf(Math.max(...means));
  };
  const columns = [...types[0].rows[0].keys()].sort((a, b) => home(a) - home(b));
  const strongest = Math.max(1, ...types.flatMap(({ rows }) => rows.flat()));
  return types.map(({ type, rows }) => {
    const canvas = html("canvas", { width: 4 * columns.length, height: 3 * rows.length });
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: BLUE });
    rows.forEach((row, y) =>
      columns.forEach((column, x) => {
        pen.globalAlpha = row[column] / strongest;
        pen.fillRect(4 * x, 3 * y, 4, 3);
      }),
    );
    return figure(canvas, type);
  });
}

document.title = `${name}: model report`;
document.body.append(
  html("h1", {}, name),
  html("p", {}, `${model.model} of dim ${model.dim}, version ${model.version}: ${count(model.entities)} entities, ${count(model.relations)} relations, ${count(model.triples)} facts`),
  verdict(),
);

const { curve } = model.metrics;
if (curve) {
  const charts = [["mrr", "validation MRR"], ["loss", "training loss"]].map(([key, title]) =>
    plot("epochs", title, line(curve, "epochs", key), dots(curve.slice(-1), "epochs", key)));
  section("Learning curve", "If validation MRR is still rising at the end, train for longer.", figures(...charts));
}

section("By category", "In a 1-N relation a head has many tails, and a tail one head. The side with many is the harder to predict.",
  groups("Category", Object.entries(test.by_category)));

const MIRRORS = { trained_on: "The triple itself", mirrored: "A fact from its tail back to its head", new: "No mirror image", validated_on: "The triple, in validation", unknown: "Not even its labels" };
section("Mirror images", "A test triple is easy if training saw it, or its mirror image by any relation. Future facts may not be so easy.",
  groups("Training saw", Object.entries(test.by_mirror).map(([key, group]) => [MIRRORS[key], group])));

section("By relation", "The commonest in the test data come first.",
  groups("Relation", test.by_relation.toSorted((a, b) => b.triples - a.triples).map((group) => [`${group.name || group.relation} (${group.category})`, group])));

if (test.reliability) {
  const bins = [test.reliability, "confidence", "came_true"];
  section("Reliability", "How often an answer in the top 10 was a test fact, by its confidence. On the grey line, the two agree. True facts that are in no file count as wrong.",
    plot("confidence", "share that came true", { points: [[0, 0], [1, 1]], colour: GREY }, line(...bins), dots(...bins)));
}

if (recall) {
  const chart = (key, title) => plot("effort", title, line(recall, "effort", key), dots(recall, "effort", key));
  section("Recall of the index", "The share of the exact top 10 that an approximate search finds. Effort 1 is the default. A search that would cost more than an exact one is made exactly.",
    figures(chart("recall", "recall@10"), chart("indexed_share", "share answered by the index")));
} else {
  section("Recall of the index", "This model has no index, so every search is exact.");
}

if (phases) {
  section("Phases", "RotatE turns each dimension by an angle for each relation. Going along a pattern of the graph and back should make whole turns, so a peak at 0 shows that it was learned. In brackets: how often the pattern holds.",
    figures(...Object.entries(phases).flatMap(([pattern, rules]) => (rules ?? []).map((rule) => histogram(rule, pattern)))));
}

if (dimensions) {
  const purity = [dimensions.purity, "percent", "entropy"];
  section("Dimensions by type", "Each row is an entity, and each column a dimension. Entities of one type should light the same few.", ...heatMap(dimensions.heat_map));
  section("Purity of dimensions", "The entropy of the types among the entities that are highest in a dimension, averaged over dimensions. Lower is purer; at 100% it is that of the whole graph.",
    plot("top entities, in percent", "entropy", line(...purity), dots(...purity)));
}

if (trials) {
  const ended = trials.filter((trial) => trial.outcome !== "failed");
  const records = ended.filter((trial) => trial.best);
  const settingsOf = (trial) => Object.entries(trial.settings).map((pair) => pair.join(" ")).join(", ") || "the defaults";
  section("Tuning trials", "Grey trials were stopped early. Each orange one was the best so far.",
    plot("trial", "validation MRR", dots(ended.filter((trial) => trial.outcome === "stopped"), "trial", "mrr", GREY),
      dots(ended.filter((trial) => trial.outcome === "finished"), "trial", "mrr"), dots(records, "trial", "mrr", ORANGE)),
    table(["Settings", "Trial", "MRR", "Epochs", "Seconds"],
      ended.toSorted((a, b) => b.mrr - a.mrr).slice(0, 10).map((trial) => [settingsOf(trial), trial.trial, fixed(trial.mrr), trial.epochs.toFixed(0), trial.seconds.toFixed(1)])));
}
