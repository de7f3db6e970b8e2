"""What a user of the results should cite."""

from funnelfold import __version__
from funnelfold.report.page import Section

SOURCES = {
    "prediction": "The pipeline is a re-implementation and extension of RBO Aleph: Mabrouk M, Werner T, "
    "Schneider M, Putz I, Brock O. Analysis of free modeling predictions by RBO Aleph in CASP11. "
    "Proteins 84 (Suppl 1), 87–104 (2016).",
    "refinement": "The strategies follow the lessons of MacCallum JL et al. Assessment of protein structure "
    "refinement in CASP9. Proteins 79 (Suppl 10), 74–90 (2011).",
    "language model": "ESM-2: Lin Z et al. Evolutionary-scale prediction of atomic-level protein structure "
    "with a language model. Science 379, 1123–1130 (2023).",
    "dynamics": "OpenMM: Eastman P et al. OpenMM 8: molecular dynamics simulation with machine learning "
    "potentials. J Phys Chem B 128, 109–116 (2024).",
    "library": "Fragments and templates: Berman HM et al. The Protein Data Bank. Nucleic Acids Res 28, "
    "235–242 (2000).",
    "viewer": "For pictures from the viewer: Sehnal D et al. Mol* Viewer: modern web app for 3D "
    "visualization and analysis of large biomolecular structures. Nucleic Acids Res 49, W431–W437 (2021).",
}


def citation_section(*used: str) -> Section:
    lead = f"Name funnelfold {__version__} and its options, and cite the work that this run rests on."
    return Section("What to cite", [lead, *(SOURCES[name] for name in (*used, "viewer"))])
