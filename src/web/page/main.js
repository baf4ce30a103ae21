// Chooses the page from the address, and keeps it fresh.
/* global ComparePage, FleetPage, RunPage, el, fill, route */

(() => {
  const byId = (id) => document.getElementById(id);
  const saved = JSON.parse(byId("data").textContent);
  const root = document.documentElement;
  let [page, pageKey, shown, timer] = [];
  let turn = 0;

  async function get(path, values = {}) {
    // Not relative to the document, whose address may hold a password, which fetch() refuses.
    const address = new URL(`api/v1/${path}?${route.query(values)}`,
      location.origin + location.pathname);
    const response = await fetch(address).catch(() => {
      throw new Error("The receiver does not answer, so what is shown may be old. Trying again.");
    });
    const body = await response.json();
    if (!response.ok) throw Object.assign(new Error(body.error), { final: response.status < 500 });
    return body;
  }

  function show(data) {
    shown = data;
    if (!page.node.isConnected) fill(byId("main"), page.node);
    const { title, crumbs, live } = page.show(data);
    document.title = `${title} · jetprof`;
    fill(byId("crumbs"), saved ? el("span", {}, "Report") : [["Fleet", "#"], ...crumbs]
      .map(([text, href]) => el(href ? "a" : "span", { href, "data-key": href }, text)));
    return live;
  }

  const refreshIn = (ms) => (timer = setTimeout(refresh, ms));

  async function refresh(asked) {
    const mine = ++turn;
    const started = performance.now();
    clearTimeout(timer);
    if (asked) root.setAttribute("aria-busy", "true");
    let [again, problem] = [true, ""];
    try {
      const data = !asked && document.hidden ? null : await page.load(route.read());
      if (mine !== turn) return;
      if (data) again = show(data);
    } catch (error) {
      if (mine !== turn) return;
      [again, problem] = [!error.final && !saved, error.message];
    }
    byId("problem").textContent = problem;
    root.removeAttribute("aria-busy");
    // A slow receiver or link is asked less often.
    if (again) refreshIn(Math.max(1000, 4 * (performance.now() - started)));
  }

  function navigate() {
    const { run, a, b, device } = route.read();
    const key = JSON.stringify([run, a, b, device]);
    if (key !== pageKey) {
      if (page) page.destroy();
      const compares = saved ? saved.measures : a && b;
      const Page = compares ? ComparePage : saved || run ? RunPage : FleetPage;
      [page, pageKey, shown] = [new Page(saved ? { saved } : { get }), key, null];
      fill(byId("main"));
    }
    refresh(true);
  }

  // Storage can be forbidden, as for a file in a private window; the choice then lasts one visit.
  function rememberedTheme(choice) {
    try {
      if (choice) localStorage.setItem("jetprof-theme", choice);
      return localStorage.getItem("jetprof-theme");
    } catch (error) {
      return choice;
    }
  }

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  function setTheme(choice) {
    const theme = rememberedTheme(choice) || (prefersDark.matches ? "dark" : "light");
    root.dataset.theme = theme;
    byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
    if (shown) show(shown);
  }

  byId("theme").onclick = () => setTheme(root.dataset.theme === "dark" ? "light" : "dark");
  prefersDark.onchange = () => setTheme();
  addEventListener("hashchange", navigate);
  setTheme();
  navigate();
})();
