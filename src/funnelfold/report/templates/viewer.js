// Mol*, without its own panels, following the shared state.

const START_COLOUR = 0xb4bac1, OTHER_COLOUR = 0xd9d2c4;
const MOST_DETAILED = 6; // residues of a selection that are shown with their neighbours
const MARGIN = 4; // Å around the chain
const colourNumber = (text) => parseInt(text.slice(1), 16);

async function startMolstar() {
  const code = new Blob([await unpacked("molstar-code").arrayBuffer()], { type: "text/javascript;charset=utf-8" });
  await new Promise((onload, onerror) => html(document.body, "script", { onload, onerror, src: URL.createObjectURL(code) }));
  const { PluginContext, PluginConfig, DefaultPluginSpec } = molstar.lib.plugin, spec = DefaultPluginSpec();
  const plugin = new PluginContext({
    behaviors: spec.behaviors.filter(({ transformer }) => !/focus-loci|snapshot|axis/.test(transformer.id)),
    config: [[PluginConfig.General.AllowMajorPerformanceCaveat, true]],
  });
  await plugin.init();
  if (!(await plugin.mountAsync(byId("viewer")))) throw new Error("this browser has no WebGL");
  plugin.canvas3d.setProps({
    renderer: { backgroundColor: 0xffffff, selectColor: colourNumber(SELECTED), selectStrength: 0.25, highlightColor: 0x1d232a },
    marking: { selectEdgeColor: colourNumber(SELECTED), highlightEdgeColor: 0x1d232a },
    camera: { helper: { axes: { name: "off", params: {} } } },
    // These two make software rendering crawl.
    postprocessing: { occlusion: { name: "off", params: {} } },
    multiSample: { mode: "off" },
  });
  return plugin;
}

class Viewer {
  #loaded = new Map(); // by file
  #ranks = new WeakMap(); // of Mol*'s models
  #queue = Promise.resolve();
  #indices = new Map(data.residues.map((name, i) => [name, i]).reverse());

  constructor(plugin) {
    this.plugin = plugin;
    data.colourings.forEach((_, k) => this.#addTheme(`colouring-${k}`));
    const residuesOf = ({ current: { loci } }) => {
      const first = loci.kind === "element-loci" && molstar.lib.structure.StructureElement.Loci.getFirstLocation(loci);
      const i = first ? this.#index(first.unit, first.element) : undefined;
      return i === undefined ? [] : [[i, i]];
    };
    plugin.behaviors.interaction.hover.subscribe((event) => set("pointed", residuesOf(event)));
    plugin.behaviors.interaction.click.subscribe((event) => set("selected", residuesOf(event)));
    watch(["model", "colouring", "sticks", "others", "start"], () => this.show());
    watch(["selected"], () => this.#inTurn(() => this.#select(true)));
    watch(["pointed"], () => this.#point());
  }

  #inTurn(work) {
    return (this.#queue = this.#queue.then(work, work));
  }

  // Of an atom's residue in our chain.
  #index(unit, atom) {
    const { chains, residues, chainAtomSegments, residueAtomSegments } = unit.model.atomicHierarchy;
    const residue = residueAtomSegments.index[atom];
    if ((chains.auth_asym_id.value(chainAtomSegments.index[atom]) || "A") !== (data.chain || "A")) return undefined;
    return this.#indices.get(`${residues.auth_seq_id.value(residue)}${residues.pdbx_PDB_ins_code.value(residue)}`);
  }

  #addTheme(name) {
    const color = (place) => {
      const unit = place.unit ?? place.aUnit, i = this.#index(unit, place.element ?? unit.elements[place.aIndex]);
      return i === undefined ? OTHER_COLOUR : colourNumber(residueColour(i, this.#ranks.get(unit.model)));
    };
    const factory = (_, props) => ({ factory, granularity: "group", color, props });
    this.plugin.representation.structure.themes.colorThemeRegistry.add({
      name, label: name, category: "Misc", factory, getParams: () => ({}), defaultValues: {}, isApplicable: () => true,
    });
  }

  async #load({ file, text }, rank) {
    if (!this.#loaded.has(file)) {
      const builder = this.plugin.builders.structure, raw = await this.plugin.builders.data.rawData({ data: text });
      const model = await builder.createModel(await builder.parseTrajectory(raw, file.endsWith(".pdb") ? "pdb" : "mmcif"));
      this.#ranks.set(model.data, rank);
      this.#loaded.set(file, await builder.createStructure(model, { name: "model", params: {} }));
    }
    return this.#loaded.get(file);
  }

  show() {
    return this.#inTurn(async () => {
      const { plugin } = this, builder = plugin.builders.structure, wanted = { ...state };
      const structure = await this.#load(data.models[wanted.model], wanted.model), old = this.parts ?? [];
      const own = { color: `colouring-${wanted.colouring}` }, layers = [[structure, "polymer", { type: "cartoon", ...own }]];
      const sticks = { type: "ball-and-stick", typeParams: { sizeFactor: 0.2, sizeAspectRatio: 1 } };
      if (wanted.sticks) layers.push([structure, "polymer", { ...sticks, ...own }]);
      for (const [rank, model] of wanted.others ? data.models.entries() : []) {
        if (rank !== wanted.model) layers.push([await this.#load(model, rank), "polymer", { type: "cartoon", ...own }]);
      }
      for (const kind of ["ligand", "ion"]) layers.push([structure, kind, { type: "ball-and-stick", color: "element-symbol" }]);
      if (data.start && wanted.start) {
        const style = { type: "cartoon", typeParams: { sizeFactor: 0.14 }, color: "uniform", colorParams: { value: START_COLOUR } };
        layers.push([await this.#load(data.start), "polymer", style]);
      }
      this.parts = [];
      plugin.managers.structure.focus.clear();
      await plugin.dataTransaction(async () => {
        for (const part of old) await plugin.build().delete(part.ref).commit();
        for (const [whole, kind, style] of layers) {
          const component = await builder.tryCreateComponentStatic(whole, kind);
          if (component) this.parts.push(await builder.representation.addRepresentation(component, style, { tag: style.type }));
        }
      });
      if (!this.structure) this.reset(0);
      this.structure = structure.data;
      this.#select(false);
      byId("viewer").dataset.model = wanted.model + 1;
    });
  }

  // The whole chain: with its longest axis across the window, or else from where it is seen now.
  reset(durationMs = 250, turn = true) {
    const canvas = this.plugin.canvas3d, { centre, axes, reach } = data.view, radius = Math.hypot(...reach) + MARGIN;
    canvas.commit(true);
    canvas.setProps({ camera: { manualReset: true } });
    if (!turn) return this.plugin.managers.camera.focusSphere({ center: centre, radius: reach[0] }, { extraRadius: MARGIN });
    const { clientWidth, clientHeight } = byId("viewer");
    const half = Math.max(((reach[0] + MARGIN) * clientHeight) / clientWidth, reach[1] + MARGIN);
    const distance = half / Math.tan(canvas.camera.state.fov / 2) + reach[2];
    const position = centre.map((x, k) => x + distance * axes[2][k]);
    canvas.requestCameraReset({ durationMs, snapshot: { target: [...centre], position, up: [...axes[1]], radius } });
  }

  #loci(spans) {
    const { StructureElement } = molstar.lib.structure, elements = [];
    for (const unit of this.structure.units) {
      const indices = Int32Array.from(unit.elements.keys()).filter((k) => within(spans, this.#index(unit, unit.elements[k])));
      if (indices.length) elements.push({ unit, indices });
    }
    return StructureElement.Loci(this.structure, elements);
  }

  #point() {
    if (!this.structure) return;
    const { lociHighlights } = this.plugin.managers.interactivity;
    if (state.pointed.length) lociHighlights.highlightOnly({ loci: this.#loci(state.pointed) }, false);
    else lociHighlights.clearHighlights();
  }

  #select(zoom) {
    if (!this.structure) return;
    const { interactivity, structure, camera } = this.plugin.managers, loci = this.#loci(state.selected);
    const count = state.selected.reduce((sum, [first, last]) => sum + last - first + 1, 0);
    interactivity.lociSelects.deselectAll();
    if (count) interactivity.lociSelects.select({ loci }, false);
    if (count && count <= MOST_DETAILED) structure.focus.setFromLoci(loci);
    else structure.focus.clear();
    if (zoom && count) camera.focusLoci(loci, { extraRadius: 8 });
    else if (zoom) this.reset(250, false);
  }
}
