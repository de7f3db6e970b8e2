// Puts the page together from its data:
//   sequence, chain, residues   the letters, and the author's labels
//   models, start               each a {file, text}; `whole` if the text is that of the file in the folder
//   view                        the box around the chain: its `centre`, its `axes` and its `reach` along each
//   colourings                  {name, keys: [[colour, meaning]], models: [[a key's index for each residue]]}
//   plots                       by the id of their holder; `kind` names a function of plots.js

const GROUP = 10; // letters of the sequence

function showSequence() {
  const holder = byId("sequence"), letters = [];
  for (let i = 0, group; i < length; i++) {
    if (i % GROUP === 0) (group = html(holder, "span")).dataset.first = data.residues[i];
    letters.push(html(group, "b", { textContent: data.sequence[i], index: i }));
  }
  const paint = () => letters.forEach((letter, i) => letter.style.setProperty("--colour", residueColour(i)));
  paint();
  watch(["model", "colouring"], paint);
  for (const name of ["pointed", "selected"]) {
    watch([name], () => letters.forEach((letter, i) => letter.classList.toggle(name, within(state[name], i))));
  }
  const at = (event) => [document.elementFromPoint(event.clientX, event.clientY)?.index].filter((i) => i !== undefined);
  followPointer(holder, at, describeResidue);
}

function showTools() {
  data.colourings.push({ name: "Position", keys: [[rainbow(0), "N terminus"], [rainbow(1), "C terminus"]] });
  const buttons = data.models.map((_, k) => html(byId("models"), "button", { textContent: k + 1, onclick: () => set("model", k) }));
  for (const { name } of data.colourings) html(byId("colouring"), "option", { textContent: name });
  byId("colouring").onchange = (event) => set("colouring", event.target.selectedIndex);
  for (const name of ["sticks", "others", "start"]) byId(name).onchange = (event) => set(name, event.target.checked);
  byId("start").parentElement.hidden = !data.start;
  const update = () => {
    buttons.forEach((button, k) => (button.ariaPressed = k === state.model));
    byId("keys").replaceChildren();
    showKeys(byId("keys"), [...data.colourings[state.colouring].keys, ...(data.start ? [["#b4bac1", "Start"]] : [])]);
  };
  update();
  watch(["model", "colouring"], update);
}

function linkTables() {
  for (const row of document.querySelectorAll("tr[data-selects]")) {
    row.onclick = () => {
      set("selected", row.dataset.selects.split(",").map((span) => span.split("-").map(Number)));
      byId("viewer").scrollIntoView({ behavior: "smooth", block: "center" });
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
  }
}

// So that the models can be saved from a page that was sent on without its folder.
function embedDownloads() {
  for (const link of document.querySelectorAll(".files a")) {
    const found = [...data.models, data.start].find((each) => each?.whole && each.file === link.download);
    if (found) link.href = URL.createObjectURL(new Blob([found.text], { type: "application/octet-stream" }));
  }
  const follow = () => {
    const { href, download } = [...document.querySelectorAll(".files a")].find((link) => link.download === data.models[state.model].file) ?? {};
    Object.assign(byId("save"), { href, download, hidden: !href });
  };
  follow();
  watch(["model"], follow);
}

async function showViewer() {
  const viewer = new Viewer(await startMolstar()), box = byId("viewer").parentElement;
  await viewer.show();
  byId("readout").value = "";
  watch(["pointed"], () => (byId("readout").value = state.pointed.length ? describeResidue(state.pointed[0][0]) : ""));
  byId("reset").onclick = () => {
    set("selected", []);
    viewer.reset();
  };
  byId("picture").onclick = () => {
    viewer.plugin.helpers.viewportScreenshot.download(data.models[state.model].file.replace(/\w+$/, "png"));
  };
  byId("full").hidden = !document.fullscreenEnabled;
  byId("full").onclick = () => (document.fullscreenElement ? document.exitFullscreen() : box.requestFullscreen());
  new ResizeObserver(() => viewer.plugin.handleResize()).observe(box);
}

showTools();
showSequence();
for (const [id, plot] of Object.entries(data.plots)) showPlot(byId(id), plot);
linkTables();
embedDownloads();
addEventListener("keydown", (event) => event.key === "Escape" && set("selected", []));
await showViewer().catch((error) => {
  byId("readout").value = `The viewer cannot start: ${error.message ?? "Mol* did not load"}.`;
  throw error;
});
