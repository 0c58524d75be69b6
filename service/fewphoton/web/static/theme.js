// Light, dark and paper. A plain script, so that it runs before the first paint: a dark lab sees no white flash.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const chosen = () => localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");

  const apply = (theme) => {
    root.dataset.theme = theme;
    document.getElementById("theme")?.replaceChildren(theme === "dark" ? "Light theme" : "Dark theme");
    dispatchEvent(new Event("theme"));
  };

  apply(chosen());
  system.addEventListener("change", () => apply(chosen()));
  addEventListener("beforeprint", () => apply("paper"));
  addEventListener("afterprint", () => apply(chosen()));
  addEventListener("DOMContentLoaded", () => {
    apply(chosen());
    document.getElementById("theme").addEventListener("click", () => {
      localStorage.setItem("theme", chosen() === "dark" ? "light" : "dark");
      apply(chosen());
    });
  });
}
