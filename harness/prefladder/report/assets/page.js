const dialog = document.querySelector("dialog"), tables = new WeakMap();
const PRINTED_ROWS = 200;

// A table is built when it first comes out of its fold.
function buildTables() {
  const open = [...document.querySelectorAll("figure.table")].filter((each) => !each.closest("details:not([open])"));
  for (const figure of open) if (!tables.has(figure)) tables.set(figure, new Table(figure));
  return open.map((figure) => tables.get(figure));
}
document.addEventListener("toggle", buildTables, true);

// A closer look has an address, so that Back closes it and a link to it can be sent.
const addressed = () => document.getElementById(location.hash.slice(1));
function follow() {
  const target = addressed();
  if (target instanceof HTMLTemplateElement) {
    dialog.lastChild.replaceChildren(target.content.cloneNode(true));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
  } else {
    dialog.close();
    for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  }
  buildTables();
}
addEventListener("hashchange", follow);
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  if (addressed() instanceof HTMLTemplateElement) history.pushState(null, "", location.href.split("#")[0]);
  lastLink?.focus({ preventScroll: true });
});
// Following a link takes the focus from it, so the dialog could not give it back by itself.
let lastLink;
document.querySelector("main").addEventListener("click", ({ target }) => (lastLink = target.closest("a")));
follow();

document.addEventListener("click", async ({ target }) => {
  const path = target.dataset?.file;
  if (!path) return;
  const packed = atob(JSON.parse(document.getElementById("files").textContent)[path]);
  const stream = new Blob([Uint8Array.from(packed, (each) => each.charCodeAt(0))]).stream();
  const content = await new Response(stream.pipeThrough(new DecompressionStream("gzip"))).blob();
  element("a", { href: URL.createObjectURL(content), download: path.split("/")[1] }).click();
});

// On paper, a finding's checks cannot be opened, and more rows cannot be asked for.
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll(".trust:not([open])")];
  const sizes = buildTables().map((table) => [table, table.most]);
  for (const each of closed) each.open = true;
  for (const [table, most] of sizes) table.show(Math.max(most, PRINTED_ROWS));
  const restore = () => {
    for (const each of closed) each.open = false;
    for (const [table, most] of sizes) table.show(most);
  };
  addEventListener("afterprint", restore, { once: true });
});
