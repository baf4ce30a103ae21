// The page of one run, live, past or saved.
/* global EventsView, Table, Tabs, Timeline, card, chartsOf, el, fill, findingsCard, format,
   framesTable, gateNotice, known, notice, openDistribution, route, runFacts, runName, runTables,
   runTiles, sumOfSlices, tableRows, trustCard, worstFramesCard */
/* exported RunPage */

class RunPage {
  // `source` is {saved} for a page that holds its view, or else {get}.
  constructor(source) {
    this.source = source;
    const select = (span) => route.change({ from: (span || {}).from_ns, to: (span || {}).to_ns });
    this.select = select;
    this.setFrame = !source.saved && ((frame) => route.change({ frame }));
    this.timeline = new Timeline(select);
    this.openEvents = (events, late) => route.change({ events, late });
    this.events = new EventsView(() => this.openEvents(undefined));
    this.sensors = el("select.button", {
      id: "add-sensor", "aria-label": "Chart a sensor, or take its chart away",
      onchange: () => this.toggleSensor(this.sensors.value),
    });
    this.extras = el("span.tools");
    this.tabs = new Tabs(null);
    this.snapshots = this.snapshotTable();
    this.frames = framesTable();
    this.parts = {
      frames: card("frames", "Frames of the whole run", null, this.frames.node),
      head: el("div.head"), tiles: el("div.tiles", { id: "tiles" }), findings: el("div.slot"),
      hint: el("div.hint"), trust: el("div.slot"), worst: el("div.slot"),
      charts: card("timeline", "Timeline", this.spanForm(), this.timeline.node),
      snapshots: card("snapshots", "Flight-recorder snapshots", null, this.snapshots.node),
    };
    const { head, tiles, findings, charts, hint, snapshots, trust } = this.parts;
    charts.append(el("div.hint.tools", {}, this.sensors, this.extras), hint);
    this.node = el("div.page", {},
      head, tiles, this.parts.frames, findings, this.parts.worst, charts, this.events.node,
      this.tabs.node, snapshots, trust);
  }

  chosenSensors() {
    return (route.read().sensors || "").split(",")
      .filter((name) => Object.keys(this.whole.sensors).includes(name));
  }

  toggleSensor(name) {
    const others = this.chosenSensors().filter((other) => other !== name);
    const names = others.length < this.chosenSensors().length ? others : [...others, name];
    this.sensors.value = "";
    route.change({ sensors: names.join() || undefined });
  }

  // A saved page holds the events of only its latest snapshots.
  hasEvents(snapshot) {
    const { saved } = this.source;
    return !saved || known((saved.events || {})[snapshot]);
  }

  // Those of the span that stand out, longest first. One has `open` if its events may be kept: in
  // the trace, or in a snapshot, which reaches from 5 s before its trigger to 2 s after it.
  worstFrames({ whole, figures }) {
    return (figures.worst_frames || whole.worst_frames || [])
      .filter((frame) => frame.stands_out &&
        frame.start_ns + frame.latency_ns > figures.from_ns && frame.start_ns < figures.to_ns)
      .sort((a, b) => b.latency_ns - a.latency_ns)
      .map((frame) => {
        const after = ({ time_ns }) => time_ns - frame.start_ns - frame.latency_ns;
        const [{ snapshot } = {}] = [
          ...whole.snapshots.filter((each) => after(each) > -2e9 && after(each) < 5e9)
            .sort((a, b) => Math.abs(after(a)) - Math.abs(after(b))),
          ...(whole.traced_events > 0 ? [{ snapshot: 0 }] : []),
        ].filter((each) => this.hasEvents(each.snapshot));
        return {
          ...frame, open: known(snapshot) && (() => this.openEvents(snapshot, frame.start_ns)),
        };
      });
  }

  // Returns the Unix time of the run's time 0, if the axis is to show wall time.
  showChartTools() {
    const { run, sensors, traced_events } = this.whole;
    const chosen = this.chosenSensors();
    const options = Object.keys(sensors).sort()
      .map((name) => [name, chosen.includes(name) ? `✓ ${name}` : name]);
    this.sensors.hidden = options.length === 0;
    // A live update must not close the open list.
    if (this.sensorOptions !== String(options)) {
      fill(this.sensors, [["", "Chart a sensor…"], ...options]
        .map(([value, text]) => el("option", { value }, text)));
    }
    this.sensorOptions = String(options);
    // Runs are laid end to end, so several have no one clock.
    const hasClock = known(run.start_ms) && !run.runs;
    const wall = hasClock && route.read().wall;
    fill(this.extras,
      hasClock && el("label", {}, el("input", {
        id: "wall", type: "checkbox", checked: Boolean(wall) && "", "data-key": "wall",
        onchange: () => route.change({ wall: wall ? undefined : 1 }),
      }), " Wall time"),
      traced_events > 0 && this.hasEvents(0) && el("button.button", {
        id: "open-trace", "data-key": "trace", onclick: () => this.openEvents(0),
      }, "Show the traced events"));
    return wall ? run.start_ms - run.from_ns / 1e6 : undefined;
  }

  spanForm() {
    const field = (id, label) => el("input", {
      id, size: 8, "aria-label": label, oninput: () => this.to.setCustomValidity(""),
    });
    this.from = field("from", "Start of the span");
    this.to = field("to", "End of the span");
    this.reset = el("button.button", {
      id: "whole", type: "button", onclick: () => this.select(null),
    }, "Whole run");
    const onsubmit = (event) => {
      event.preventDefault();
      const [from_ns, to_ns] = [this.from, this.to].map((input) => format.parseTime(input.value));
      const { run } = this.whole;
      if (from_ns < Math.min(to_ns, run.to_ns) && to_ns > run.from_ns) {
        this.select({ from_ns, to_ns });
      } else {
        this.to.setCustomValidity(`Give two times within ${format.span(run)}, such as 90s or 5m.`);
        this.to.reportValidity();
      }
    };
    this.form = el("form.tools", { onsubmit },
      el("span.quiet.advice", {}, "Drag across the charts to select a span"),
      this.from, el("span.quiet", {}, "to"), this.to, el("button.button", {}, "Apply"), this.reset);
    return this.form;
  }

  snapshotTable() {
    const download = (snapshot) => (this.source.saved
      ? el("code", {}, `jetprof export --format perfetto --snapshot ${snapshot}`)
      : el("a.button", {
        href: `api/v1/snapshot?${route.query({ run: route.read().run, snapshot })}`,
        download: "", "data-key": `snapshot ${snapshot}`,
      }, "Download for Perfetto"));
    return new Table([
      { title: "Trigger", text: true, wide: true, value: (row) => row.trigger },
      { title: "At", value: (row) => row.time_ns, show: format.time },
      { title: "Events", value: (row) => row.events, show: format.count },
      {
        title: "Timeline", value: (row) => row.snapshot,
        show: (snapshot) => this.hasEvents(snapshot) && el("button.button", {
          onclick: () => this.openEvents(snapshot), "data-key": `events ${snapshot}`,
        }, "Show"),
      },
      { title: "Trace", value: (row) => row.snapshot, show: download },
    ]);
  }

  async load(asked) {
    const [data, events] = await Promise.all([this.loadFigures(asked), this.loadEvents(asked)]);
    return { ...data, events };
  }

  // They are read once. Of a trace, a served page asks only for the selected span.
  async loadEvents({ run, events: snapshot, from, to }) {
    const { saved, get } = this.source;
    if (!/^\d+$/.test(snapshot)) return undefined;
    if (saved) return (saved.events || {})[snapshot];
    const asked = { run, snapshot, ...(snapshot === "0" && { from_ns: from, to_ns: to }) };
    const key = JSON.stringify(asked);
    if (!this.keptEvents || this.keptEvents.key !== key) {
      this.keptEvents = { key, events: await get("events", asked) };
    }
    return this.keptEvents.events;
  }

  async loadFigures({ run, frame, from, to }) {
    const { saved, get } = this.source;
    const whole = saved || await get("view", { run, frame });
    const span = { from_ns: Number(from), to_ns: Number(to) };
    if (!(span.from_ns < span.to_ns)) return { whole, figures: whole };
    if (saved) return { whole, figures: sumOfSlices(saved, span) };
    // A span is read from the files again, so it is asked for only while it can still change.
    const key = JSON.stringify([frame, span, Math.min(whole.to_ns, span.to_ns + 30e9),
      whole.loss.missing_windows, whole.run.ended]);
    if (!this.kept || this.kept.key !== key) {
      this.kept = { key, figures: await get("view", { run, frame, ...span }) };
    }
    return { whole, figures: this.kept.figures };
  }

  // Returns what the frame around the page needs.
  show({ whole, figures, events }) {
    Object.assign(this, { whole, figures });
    const { run } = whole;
    const { head, tiles, findings, charts, hint, snapshots, trust } = this.parts;
    const state = run.online ? ["live", "Live"] : !run.ended ? ["warn", "No clean end"]
      : !whole.complete && ["warn", "Incomplete"];
    const { saved } = this.source;
    fill(head,
      el("div.title", {}, el("h1", {}, runName(run)),
        state && el(`span.badge.${state[0]}`, { id: "state" }, state[1]),
        !saved && el("a.button.end", {
          href: route.link({ a: route.read().run }), "data-key": "compare",
        }, "Compare with…")),
      runFacts(run), figures.answer && el("p.answer", { id: "answer" }, figures.answer.join(" ")),
      gateNotice(whole), figures.warnings.map(notice));
    fill(tiles, runTiles(figures, run.limits));
    fill(findings, findingsCard(whole.findings, this.select));
    this.parts.frames.hidden = !whole.other_frames;
    this.frames.show([whole.frame, ...whole.other_frames || []].filter(known));
    const worst = this.worstFrames({ whole, figures });
    fill(this.parts.worst, worstFramesCard(worst.slice(0, 3)));
    this.tabs.tables = this.tabs.tables ||
      runTables((row) => openDistribution(row, this.figures, this.setFrame), whole.metric_kinds);
    this.tabs.show(tableRows(whole, figures));
    snapshots.hidden = whole.snapshots.length === 0;
    this.snapshots.show(whole.snapshots);
    fill(trust, trustCard(figures.loss ? figures : whole));
    fill(hint, this.frameHint());

    const source = figures.timeline && figures.timeline.from_ns.length > 0 ? figures : whole;
    const specs = chartsOf(source, figures, this.chosenSensors());
    const span = figures.to_ns > figures.from_ns ? figures : whole;
    charts.hidden = specs.length === 0 || span.to_ns <= span.from_ns;
    this.reset.disabled = figures === whole;
    if (![this.from, this.to].includes(document.activeElement)) {
      this.from.value = format.time(span.from_ns);
      this.to.value = format.time(span.to_ns);
    }
    this.timeline.show(!charts.hidden && {
      charts: specs, slots: source.timeline, span, findings: whole.findings,
      marks: whole.marks, worst: worst.filter((frame) => frame.is_main || frame.late),
      zero_ms: this.showChartTools(),
      snapshots: whole.snapshots.map((each) => ({
        ...each, open: this.hasEvents(each.snapshot) && (() => this.openEvents(each.snapshot)),
      })),
    });
    this.events.show(events,
      whole.snapshots.find(({ snapshot }) => String(snapshot) === route.read().events),
      worst.find(({ start_ns }) => String(start_ns) === route.read().late), whole.gpu_estimated);
    return {
      title: runName(run),
      crumbs: [[runName(run), route.link({ device: run.label })], [run.id]],
      live: !saved && (run.online || !run.ended),
    };
  }

  frameHint() {
    const { frame, suggested_frame: name } = this.whole;
    if (frame) {
      return [this.whole.other_frames ? "The tiles and charts are of " : "A frame is one call of ",
        el("code", {}, frame.name), frame.process && ` in ${frame.process}`, ".",
        !frame.is_range && frame.measure === "duration" && " The times are that kernel's own: " +
          "the time from frame to frame is kept only if --frame is given when collecting."];
    }
    if (!name) return null;
    return this.setFrame
      ? ["For frame rate, latency and energy, ", el("button.link", {
        id: "use-frame", onclick: () => this.setFrame(name), "data-key": "frame",
      }, `count ${name} as the frame`), "."]
      : ["For frame rate, latency and energy, make this report with ",
        el("code", {}, `--frame '${name}'`), "."];
  }

  destroy() {
    this.timeline.destroy();
    this.events.destroy();
  }
}
