// The dialog that shows how long the calls of one kernel, range or API function took.
/* global el, format, known, notice, shareBar */
/* exported openDistribution */

// Bars on a logarithmic axis. A bar spans whole buckets, of which a doubling has 32.
function distributionPlot(row) {
  const bucketOf = (ns) => {
    const shift = Math.max(0, Math.floor(Math.log2(Math.max(ns, 1))) - 5);
    return shift * 32 + ns / 2 ** shift;
  };
  const timeOf = (bucket) => {
    const shift = Math.max(0, Math.floor(bucket / 32) - 1);
    return (bucket - shift * 32) * 2 ** shift;
  };
  const [low, high] = [row.min_ns, row.max_ns].map((ns) => Math.floor(bucketOf(ns)));
  const width = Math.ceil((high - low + 1) / 56);
  const used = Math.floor((high - low) / width) + 1;
  const counts = new Array(Math.max(24, used + 2)).fill(0);
  const first = Math.max(0, low - width * Math.floor((counts.length - used) / 2));
  for (let i = 0; i < row.histogram.length; i += 2) {
    counts[Math.floor((bucketOf(row.histogram[i]) - first) / width)] += row.histogram[i + 1];
  }
  const left = (ns) => `${(100 * (bucketOf(ns) - first)) / width / counts.length}%`;
  const edge = (bar) => format.duration(timeOf(first + bar * width));
  const tallest = Math.max(...counts);
  return el("div.distribution", {
    role: "img",
    "aria-label": `From ${format.duration(row.min_ns)} to ${format.duration(row.max_ns)}`,
  },
  el("div.bars", {},
    counts.map((count, i) =>
      el("span.bar", { title: `${edge(i)} to ${edge(i + 1)}: ${format.plural(count, "call")}` },
        count > 0 && el("span", { style: { height: `${(100 * count) / tallest}%` } }))),
    ["p50", "p99"].map((name) =>
      el(`span.percentile.${name}`, { style: { left: left(row[`${name}_ns`]) } },
        el("span", {}, name)))),
  el("div.scale", {}, [0, 1, 2, 3, 4].map((i) => el("span", {}, edge((i * counts.length) / 4)))),
  el("div.scale", {}, "Calls by duration, on a logarithmic axis"));
}

// `useAsFrame` is absent where the frame cannot be changed.
function openDistribution(row, span, useAsFrame) {
  const fact = (label, text) => el("div", {}, el("dt", {}, label), el("dd", {}, text));
  const { occupancy } = row;
  const dialog = el("dialog", {
    "aria-labelledby": "dialog-title",
    onclose: () => dialog.remove(),
    onclick: (event) => event.target === dialog && dialog.close(),
  }, el("div.sheet", {},
    el("header", {},
      el("h2", { id: "dialog-title" }, row.label),
      el("button.button", { onclick: () => dialog.close() }, "Close")),
    el("p.quiet", {}, `${row.kind}${span.to_ns > span.from_ns ? `, ${format.span(span)}` : ""}`),
    !row.label.endsWith(row.name) && el("p.symbol", {}, row.name),
    el("dl.facts", {},
      fact("Calls", format.count(row.calls)),
      ["total", "min", "p50", "p99", "max"].map((name) =>
        fact(name.replace(/^[tm]/, (c) => c.toUpperCase()), format.duration(row[`${name}_ns`])))),
    row.histogram ? distributionPlot(row) : notice("Only the totals of these calls are known."),
    row.estimated && notice("These times are estimates, from a random sample of the calls."),
    row.partial && !row.estimated &&
      notice("Some calls were shed under load: they are in the totals, but not here."),
    occupancy && el("p", {}, `Theoretical occupancy is ${format.percent(occupancy.share)}, with ` +
      `${occupancy.threads} threads a block and ${occupancy.registers} registers a thread` +
      `${occupancy.share < 1 ? `; limited by ${occupancy.limits.join(" and ")}` : ""}.`),
    row.verdict && el("p", {}, `By its hardware counters: ${row.verdict}.`),
    known(row.bytes) && known(row.total_ns) && el("p", {}, `${format.bytes(row.bytes)} at ` +
      `${format.bytes(Math.round((row.bytes * 1e9) / Math.max(1, row.total_ns)))}/s.`),
    row.inside && [
      el("h3", {}, "GPU work launched inside: ",
        format.marked(row.gpu_partial, row.gpu_estimated, format.duration(row.gpu_ns))),
      el("div.table", {}, el("table", {}, el("tbody", {}, row.inside.map((part) => el("tr", {},
        el("td.text.wide", {}, part.label),
        el("td.figure", {}, format.plural(part.calls, "call")),
        el("td.figure", {},
          shareBar(part.total_ns / row.gpu_ns, format.duration(part.total_ns)))))))),
    ],
    useAsFrame && row.frame_name && el("p", {}, el("button.button", {
      onclick: () => {
        dialog.close();
        useAsFrame(row.frame_name);
      },
    }, "Count each call as a frame"))));
  document.body.append(dialog);
  dialog.showModal();
}
