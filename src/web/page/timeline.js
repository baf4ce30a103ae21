// Charts on one time axis, with a shared cursor, and a span to choose by pointer or by keyboard.
/* global Chart, PLOT_LEFT, PLOT_RIGHT, el, fill, format, notice, roundStep */
/* exported Timeline */

// `shift_ns` is how far the clock that is shown is ahead of the run's time.
function timeTicks(span, width, shift_ns) {
  const least = (span.to_ns - span.from_ns) / Math.max(2, width / 90) / 1e9;
  const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600];
  const step = 1e9 * (least < 0.5 ? roundStep(least)
    : steps.find((s) => s >= least) || 43200 * Math.ceil(least / 43200));
  const ticks = [];
  const first_ns = Math.ceil((span.from_ns + shift_ns) / step) * step - shift_ns;
  for (let ns = first_ns; ns <= span.to_ns; ns += step) ticks.push(ns);
  return ticks;
}

class Timeline {
  // `select` gets a span, or null for the whole run. Without it, there is only the cursor.
  constructor(select) {
    Object.assign(this, { select, charts: new Map(), cursor_ns: null, anchor_ns: null });
    this.axis = el("div.axis");
    this.lane = el("div.lane");
    this.stack = el("div");
    this.line = el("div.cursor", { hidden: "" }, el("span"));
    this.band = el("div.selection", { hidden: "" });
    this.spoken = el("div.unseen", { "aria-live": "polite" });
    this.surface = el("div.surface", {
      id: "surface", tabindex: 0, role: "application",
      "aria-label": "Timeline. The arrow keys move the cursor. With Shift they mark a span; " +
        "Enter selects it, and Escape shows the whole run.",
      style: { marginLeft: `${PLOT_LEFT}px`, marginRight: `${PLOT_RIGHT}px` },
      onpointerdown: (event) => this.grab(event),
      onpointermove: (event) => this.moveTo(this.timeAt(event)),
      onpointerup: (event) => this.release(Math.abs(event.clientX - this.grabbedAt) > 4),
      onpointercancel: () => this.release(false),
      onpointerleave: () => this.anchor_ns === null && this.moveTo(null),
      ondblclick: () => select && select(null),
      onkeydown: (event) => this.press(event),
      onblur: () => {
        this.anchor_ns = null;
        this.moveTo(null);
      },
    }, this.band, this.line);
    for (const strip of [this.axis, this.lane]) {
      Object.assign(strip.style, { marginLeft: `${PLOT_LEFT}px`, marginRight: `${PLOT_RIGHT}px` });
    }
    this.node = el("div.timeline", {},
      el("div.strip", {}, this.lane),
      el("div.plots", {}, el("div.strip", {}, this.axis), this.stack,
        el("div.overlay", {}, this.surface)),
      this.spoken);
    this.resizing = new ResizeObserver(() => {
      if (this.node.clientWidth !== this.width) requestAnimationFrame(() => this.draw());
    });
    this.resizing.observe(this.node);
  }

  // `data` is {charts, slots, span, findings, marks}, and may have `snapshots` and `worst` frames.
  // With `zero_ms`, the Unix time of time 0, the axis shows local wall time.
  show(data) {
    this.data = data;
    this.draw();
  }

  draw() {
    this.width = this.node.clientWidth;
    if (!this.data || this.width === 0) return;
    if (!("Dygraph" in window)) {
      fill(this.node, notice("This jetprof was built without dygraphs, so it has no charts."));
      return;
    }
    const { charts, slots, span, findings } = this.data;
    const before = this.charts;
    this.charts = new Map(charts.map(({ key }) => [key, before.get(key) || new Chart(key)]));
    for (const [key, chart] of before) if (!this.charts.has(key)) chart.destroy();
    fill(this.stack, [...this.charts.values()].map((chart) => chart.node));
    const { zero_ms = 0 } = this.data;
    const local_ms = zero_ms && zero_ms - new Date(zero_ms).getTimezoneOffset() * 60e3;
    const ticks = timeTicks(span, this.surface.clientWidth, (local_ms % 86400e3) * 1e6);
    const scene = { span, ticks, findings, snapshots: this.data.snapshots || [] };
    for (const spec of charts) this.charts.get(spec.key).draw(spec, slots, scene);
    fill(this.axis, ticks.map((ns) => el("span", { style: this.place(ns) }, this.label(ns))));
    this.drawLane();
    this.moveTo(this.cursor_ns);
  }

  label(ns) {
    const { zero_ms, span } = this.data;
    if (zero_ms === undefined) return format.time(ns);
    const date = new Date(Math.round(zero_ms + ns / 1e6));
    const length_ns = span.to_ns - span.from_ns;
    return date.toLocaleString([], {
      hourCycle: "h23", hour: "2-digit", minute: "2-digit",
      ...(length_ns > 86400e9 ? { month: "short", day: "numeric" } : { second: "2-digit" }),
      ...(length_ns < 10e9 && { fractionalSecondDigits: 2 }),
    });
  }

  place(from_ns, to_ns) {
    const { span } = this.data;
    const at = (ns) => Math.min(1, Math.max(0, (ns - span.from_ns) / (span.to_ns - span.from_ns)));
    const left = `${100 * at(from_ns)}%`;
    return to_ns === undefined ? { left } : { left, width: `${100 * (at(to_ns) - at(from_ns))}%` };
  }

  // A row for each kind of finding, one for marks, one for the worst frames and one for snapshots.
  drawLane() {
    const { span, findings, marks, snapshots = [], worst = [] } = this.data;
    const inSpan = ({ time_ns }) => time_ns >= span.from_ns && time_ns <= span.to_ns;
    const seen = findings.filter((f) => f.to_ns > span.from_ns && f.from_ns < span.to_ns);
    const flags = marks.filter(inSpan);
    fill(this.lane,
      [...new Set(seen.map((f) => f.kind))].map((kind) =>
        el("div", {}, seen.filter((f) => f.kind === kind).map((f) =>
          el("span.flag", { style: this.place(f.from_ns, f.to_ns), title: f.evidence }, f.title)))),
      flags.length > 0 && el("div", {}, flags.map((mark) => el("span.mark", {
        style: this.place(mark.time_ns),
        title: `${format.time(mark.time_ns)}: ${mark.text}`,
      }, flags.length <= 4 && mark.text))),
      // The longest comes last, so that it lies on top.
      worst.length > 0 && el("div.pins", {}, [...worst].reverse().map((frame) =>
        el(`button.pin.frame${frame.late ? ".late" : ""}`, {
          style: this.place(frame.start_ns), disabled: !frame.open && "", tabindex: -1,
          title: frame.explanation, onclick: () => frame.open(),
        }, "◆"))),
      snapshots.some(inSpan) && el("div.pins", {}, snapshots.filter(inSpan).map((each) =>
        el("button.pin", {
          style: this.place(each.time_ns), disabled: !each.open && "", tabindex: -1,
          title: `Snapshot ${each.snapshot} at ${this.label(each.time_ns)}: ${each.trigger}`,
          onclick: () => each.open(),
        }, "▼"))));
  }

  timeAt(event) {
    const box = this.surface.getBoundingClientRect();
    const share = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
    const { from_ns, to_ns } = this.data.span;
    return from_ns + share * (to_ns - from_ns - 1);
  }

  slotAt(ns) {
    const { to_ns } = this.data.slots;
    const slot = to_ns.findIndex((end) => ns < end);
    return slot < 0 ? to_ns.length - 1 : slot;
  }

  // The whole slots between the anchor and the cursor.
  marked() {
    const [first, last] = [this.anchor_ns, this.cursor_ns].sort((a, b) => a - b)
      .map((ns) => this.slotAt(ns));
    return { from_ns: this.data.slots.from_ns[first], to_ns: this.data.slots.to_ns[last] };
  }

  moveTo(ns) {
    this.cursor_ns = ns;
    const slot = ns === null ? null : this.slotAt(ns);
    for (const chart of this.charts.values()) chart.point(slot);
    this.line.hidden = ns === null;
    this.band.hidden = ns === null || this.anchor_ns === null;
    if (ns === null) return;
    Object.assign(this.line.style, this.place(ns));
    this.line.firstChild.textContent = this.band.hidden
      ? this.label(this.data.slots.from_ns[slot]) : format.span(this.marked());
    if (this.band.hidden) return;
    const { from_ns, to_ns } = this.marked();
    Object.assign(this.band.style, this.place(from_ns, to_ns));
  }

  grab(event) {
    if (!this.select || event.button !== 0) return;
    this.surface.setPointerCapture(event.pointerId);
    this.grabbedAt = event.clientX;
    this.anchor_ns = this.timeAt(event);
    this.moveTo(this.anchor_ns);
  }

  release(keep) {
    if (keep && this.anchor_ns !== null) this.select(this.marked());
    this.anchor_ns = null;
    this.moveTo(this.cursor_ns);
  }

  press(event) {
    const { slots, span } = this.data;
    const [first, last] = [span.from_ns, span.to_ns - 1].map((ns) => this.slotAt(ns));
    const stride = Math.ceil((last - first + 1) / 10);
    const step = {
      ArrowLeft: -1, ArrowRight: 1, PageUp: -stride, PageDown: stride,
      Home: -Infinity, End: Infinity,
    }[event.key];
    if (step && !event.altKey) {
      const middle = (slot) => (slots.from_ns[slot] + slots.to_ns[slot]) / 2;
      const within = (slot) => Math.min(last, Math.max(first, slot));
      const now = this.cursor_ns === null ? first - 1 : this.slotAt(this.cursor_ns);
      if (!event.shiftKey || !this.select) this.anchor_ns = null;
      else if (this.anchor_ns === null) this.anchor_ns = middle(within(now));
      this.moveTo(middle(within(now + step)));
      this.spoken.textContent = `${this.line.textContent}. ${this.stack.innerText}`;
    } else if (event.key === "Enter") {
      this.release(true);
    } else if (event.key === "Escape" && this.select) {
      if (this.anchor_ns === null) this.select(null);
      this.release(false);
    } else {
      return;
    }
    event.preventDefault();
  }

  destroy() {
    this.resizing.disconnect();
    for (const chart of this.charts.values()) chart.destroy();
  }
}
