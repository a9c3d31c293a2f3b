// A link opens the section that it leads to, and paper shows everything.
addEventListener("hashchange", () => document.querySelector("details:target")?.setAttribute("open", ""));
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  closed.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});
