"use strict";

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
});

// A chart's legend shows the values under the pointer, or at the step that the keys have moved to.
for (const chart of document.querySelectorAll(".chart")) {
  const readings = [...chart.querySelectorAll("[data-values]")].map((node) => [node, node.dataset.values.split("|")]);
  const last = readings[0][1].length - 1;
  const home = Number(chart.dataset.step);
  let step = home;
  const show = (wanted, withCursor) => {
    step = Math.max(0, Math.min(last, wanted));
    for (const [node, values] of readings) node.textContent = values[step];
    chart.style.setProperty("--at", step / last);
    chart.classList.toggle("reads", withCursor);
  };
  for (const plot of chart.querySelectorAll(".plot")) {
    plot.addEventListener("pointermove", (event) => {
      const box = plot.getBoundingClientRect();
      show(Math.round(((event.clientX - box.left) / box.width) * last), true);
    });
    plot.addEventListener("pointerleave", () => show(home, false));
  }
  chart.addEventListener("blur", () => show(home, false));
  chart.addEventListener("keydown", (event) => {
    const stride = event.shiftKey ? 10 : 1;
    const wanted = { ArrowLeft: step - stride, ArrowRight: step + stride, Home: 0, End: last }[event.key];
    if (wanted === undefined || event.altKey) return;
    event.preventDefault();
    show(wanted, true);
  });
}

// The buttons of a flame graph come in order: each function right before those that it calls.
for (const flame of document.querySelectorAll(".flame")) {
  const nodes = [...flame.children].map((button) => {
    const [x, w, depth] = ["--x", "--w", "--d"].map((name) => Number(button.style.getPropertyValue(name)));
    return { button, x, w, depth };
  });
  const nodeOf = (event) => nodes.find((node) => node.button === event.target);
  const overlap = (a, b) => Math.min(a.x + a.w, b.x + b.w) - Math.max(a.x, b.x) > 1e-4;
  const whole = { x: 0, w: 1 };
  let zoomed = whole;
  const zoom = (to) => {
    zoomed = to;
    for (const node of nodes) {
      node.button.hidden = !overlap(node, to);
      node.button.style.setProperty("--x", Math.max(0, (node.x - to.x) / to.w));
      node.button.style.setProperty("--w", Math.min(1, node.w / to.w));
    }
  };
  const read = (event) => (flame.nextElementSibling.textContent = nodeOf(event)?.button.title ?? "");
  flame.addEventListener("pointerover", read);
  flame.addEventListener("focusin", (event) => {
    for (const { button } of nodes) button.tabIndex = button === event.target ? 0 : -1;
    read(event);
  });
  flame.addEventListener("click", (event) => {
    const node = nodeOf(event);
    zoom(node && node !== zoomed ? node : whole);
  });
  flame.addEventListener("keydown", (event) => {
    const from = nodeOf(event);
    const row = (down) => nodes.filter((node) => node.depth === from.depth + down && !node.button.hidden);
    const move = {
      ArrowUp: () => row(-1).find((node) => overlap(node, from)),
      ArrowDown: () => row(1).find((node) => overlap(node, from)),
      ArrowLeft: () => row(0).findLast((node) => node.x < from.x),
      ArrowRight: () => row(0).find((node) => node.x > from.x),
      Escape: () => zoom(whole),
    }[event.key];
    if (!move || event.altKey) return;
    event.preventDefault();
    move()?.button.focus();
  });
}
