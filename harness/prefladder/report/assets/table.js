"use strict";

const alphabet = new Intl.Collator("en", { numeric: true });
// A table shows its first rows unless it is short, and then so many more at each request.
const SHORT = 40, FIRST_ROWS = 20, MORE_ROWS = 500, FEWEST_TO_FILTER = 11, MOST_CHOICES = 60;
// In characters. A longer cell is set as a paragraph.
const PROSE = 60;

// Text only ever becomes a text node.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Searches, filters and sorts all of a table's rows, and makes elements only for those on show.
class Table {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    this.all = [...this.columns[0].texts.keys()];
    this.tests = new Map();
    this.most = this.all.length <= SHORT ? SHORT : FIRST_ROWS;
    const result = this.columns.find((each) => each.ranks && each.isNeeded);
    for (const column of this.columns) {
      column.isProse = column.texts.some((text) => text.length > PROSE);
      const marks = { number: column.ranks, prose: column.isProse, result: column === result, unprinted: !column.isPrinted };
      column.className = Object.keys(marks).filter((name) => marks[name]).join(" ");
    }
    this.body = element("tbody");
    this.count = element("output");
    this.more = element("button", { onclick: () => this.show(this.most + MORE_ROWS) });
    const head = element("thead", {}, element("tr", {}, ...this.columns.map((each) => this.heading(each))));
    if (this.all.length >= FEWEST_TO_FILTER) figure.append(this.controls());
    figure.append(element("div", { className: "scroll" }, element("table", {}, head, this.body)));
    figure.append(element("p", { className: "count" }, this.count, this.more));
    this.show();
  }

  heading(column) {
    const button = element("button", {}, column.heading, column.limits && element("small", {}, " 95% interval"));
    const cell = element("th", { scope: "col", className: column.className }, button);
    button.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1, { ranks, texts } = column;
      for (const other of cell.parentElement.cells) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      const compare = ranks ? (a, b) => ranks[a] - ranks[b] : (a, b) => alphabet.compare(texts[a], texts[b]);
      // Empty cells go last in both directions.
      this.all.sort((a, b) => !texts[a] - !texts[b] || sign * compare(a, b));
      this.show();
    };
    return cell;
  }

  controls() {
    const form = element("form", { autocomplete: "off", onsubmit: (event) => event.preventDefault() });
    const add = (control, test) => {
      control.oninput = () => {
        control.value ? this.tests.set(control, test(control.value)) : this.tests.delete(control);
        this.show();
      };
      form.append(control);
    };
    const menu = (name, options) => element("select", { ariaLabel: name }, new Option(`${name}: any`, ""), ...options);
    add(element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" }), (typed) => {
      this.lines ??= this.columns[0].texts.map((_, row) => this.columns.map((each) => each.texts[row]).join(" ").toLowerCase());
      const words = typed.toLowerCase().split(/\s+/);
      return (row) => words.every((word) => this.lines[row].includes(word));
    });
    if (this.sides) {
      const options = ["above", "below", "includes"].map((side) => new Option(`interval ${side} zero`, side));
      add(menu("interval", options), (side) => (row) => this.sides[row] === side);
    }
    for (const { heading, texts } of this.columns.filter((each) => !each.ranks)) {
      const values = [...new Set(texts)].filter(Boolean).sort(alphabet.compare);
      if (values.length < 2 || values.length > Math.min(MOST_CHOICES, texts.length / 2)) continue;
      add(menu(heading, values.map((each) => new Option(each, each))), (value) => (row) => texts[row] === value);
    }
    form.append((this.clear = element("button", { type: "reset" }, "Clear")));
    form.onreset = () => (this.tests.clear(), this.show());
    return form;
  }

  cell(column, row) {
    const text = column.texts[row], anchor = this.anchors?.[row], limits = column.limits?.[row];
    const isLink = anchor && (text === this.names[row] || column.heading === "sentence");
    const content = isLink ? element("a", { href: `#${anchor}` }, text) : text;
    const cell = element("td", { className: column.className }, text && column.isProse ? element("div", {}, content) : content);
    if (limits) cell.append(" ", element("small", {}, limits));
    cell.dataset.heading = column.heading;
    return cell;
  }

  show(most = this.most) {
    const tests = [...this.tests.values()], kept = this.all.filter((row) => tests.every((test) => test(row)));
    const shown = kept.slice(0, (this.most = most)), left = kept.length - shown.length;
    const count = (rows) => rows.length.toLocaleString("en");
    this.body.replaceChildren(...shown.map((row) => element("tr", {}, ...this.columns.map((each) => this.cell(each, row)))));
    const chosen = [...this.tests.keys()].map((each) => each.selectedOptions?.[0].text ?? each.value).join(", ");
    const matching = chosen && `${count(kept)} of ${count(this.all)} rows match: ${chosen}. `;
    this.count.textContent = matching + (left ? `These are the first ${count(shown)} of ${count(kept)} rows.` : "");
    this.more.textContent = left > MORE_ROWS ? `Show ${MORE_ROWS} more` : "Show all";
    this.more.hidden = !left;
    if (this.clear) this.clear.hidden = !chosen;
  }
}
