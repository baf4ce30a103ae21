// Sortable tables, and tabs of them with one filter.
/* global el, fill, format, known */
/* exported Table, Tabs, shareBar */

const shareBar = (share, text) =>
  el("span.share", {}, el("span.track", {},
    el("span", { style: { width: `${Math.min(100, share * 100)}%` } })), text);

// A column is {title, value(row), show(value, row), text, optional}. `value` sorts; a column of
// `text` stands on the left, and an `optional` one is left out when it has no value at all.
class Table {
  constructor(columns, empty) {
    Object.assign(this, { columns, empty, rows: [], filter: "", limit: 20, sorted: null });
    this.node = el("div.table");
  }

  show(rows, filter = this.filter) {
    Object.assign(this, { rows, filter });
    const columns = this.columns.filter((c) => !c.optional || rows.some((r) => known(c.value(r))));
    const holds = (row) => (c) =>
      c.text && String(c.value(row) || "").toLowerCase().includes(filter.toLowerCase());
    const chosen = rows.filter((row) => columns.some(holds(row)));
    if (this.sorted) chosen.sort((a, b) => this.compare(a, b));
    const rest = chosen.length - this.limit;
    const more = () => {
      this.limit *= 4;
      this.show(this.rows);
    };
    fill(this.node,
      chosen.length === 0
        ? el("p.empty", {}, rows.length > 0 ? `No name holds “${filter}”.` : this.empty)
        : el("table", {},
          el("thead", {}, el("tr", {}, columns.map((column) => this.heading(column)))),
          el("tbody", {}, chosen.slice(0, this.limit).map((row) =>
            el("tr", {}, columns.map((column) => Table.cell(column, row)))))),
      rest > 0 && el("button.more", { onclick: more, "data-key": "more" },
        `Show more (${format.count(rest)} left)`));
  }

  compare(a, b) {
    const [x, y] = [a, b].map(this.sorted.value);
    if (!known(x) || !known(y)) return known(y) - known(x);
    return (typeof x === "string" ? x.localeCompare(y) : x - y) * (this.ascending ? 1 : -1);
  }

  heading(column) {
    const onclick = () => {
      this.ascending = this.sorted === column ? !this.ascending : Boolean(column.text);
      this.sorted = column;
      this.show(this.rows);
    };
    const order = this.sorted === column && (this.ascending ? "ascending" : "descending");
    return el("th", { scope: "col", class: Table.kind(column), "aria-sort": order },
      el("button", { onclick, "data-key": `sort ${column.title}` }, column.title));
  }

  static kind(column) {
    return column.wide ? "text wide" : column.text ? "text" : "figure";
  }

  static cell(column, row) {
    const value = column.value(row);
    return el("td", { class: Table.kind(column) }, column.show ? column.show(value, row) : value);
  }
}

// `tables` maps a tab's title to its Table.
class Tabs {
  constructor(tables) {
    Object.assign(this, { tables, rows: {}, chosen: null });
    this.list = el("div.tabs", { role: "tablist", onkeydown: (event) => this.press(event) });
    this.filter = el("input", {
      type: "search", placeholder: "Filter by name", "aria-label": "Filter by name",
      oninput: () => this.show(this.rows),
    });
    this.panel = el("div", { role: "tabpanel" });
    this.node = el("section.card", { id: "tables" },
      el("header", {}, this.list, this.filter), this.panel);
  }

  // `rows` maps titles to rows. A tab that is not in it is hidden.
  show(rows) {
    this.rows = rows;
    const titles = Object.keys(rows);
    this.node.hidden = titles.length === 0;
    if (this.node.hidden) return;
    this.current = titles.includes(this.chosen) ? this.chosen : titles[0];
    fill(this.list, titles.map((title) => el("button", {
      role: "tab", "aria-selected": String(title === this.current), "data-key": title,
      tabindex: title === this.current ? 0 : -1, onclick: () => this.choose(title),
    }, title, el("span.count", {}, format.count(rows[title].length)))));
    const table = this.tables[this.current];
    if (this.panel.firstChild !== table.node) fill(this.panel, table.node);
    table.show(rows[this.current], this.filter.value);
  }

  choose(title) {
    this.chosen = title;
    this.show(this.rows);
    this.list.querySelector("[aria-selected=true]").focus({ preventScroll: true });
  }

  press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const titles = Object.keys(this.rows);
    const next = titles.indexOf(this.current) + step + titles.length;
    if (step) this.choose(titles[next % titles.length]);
  }
}
