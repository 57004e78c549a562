"""The molecules of the Tox21 Data Challenge 2014 (NIH NCATS), as MoleculeNet prepared them.

Each is a graph with self loops and 74 features an atom, 12 outcomes, and which were measured.
"""

import csv
import gzip
from itertools import pairwise

import common
import torch

import tanglewood.graph as dgl

# The usual features of an atom in molecular graph networks are made of these choices.
ELEMENTS = (
    "C N O S F Si P Cl Br Mg Na Ca Fe As Al I B V K Tl Yb Sb Sn Ag Pd Co Se Ti Zn H Li Ge Cu Au Ni "
    "Cd In Mn Zr Cr Pt Hg Pb"
)
ORBITALS = "SP SP2 SP3 SP3D SP3D2"


def load():
    """The molecules to train and to test on."""
    if (arrays := common.stored("tox21")) is None:
        molecules = from_smiles(download())
        parts = [0.8, 0.1, 0.1]
        split = torch.utils.data.random_split(molecules, parts, torch.Generator().manual_seed(0))
        return list(split[0]), list(split[2])
    molecules = from_arrays(arrays)
    return tuple([molecules[i] for i in arrays[f"{part}_idx"]] for part in ("train", "test"))


def molecule(src, dst, atoms, outcomes, measured):
    g = dgl.add_self_loop(dgl.graph((src, dst), num_nodes=len(atoms), idtype=torch.int32))
    g.ndata["atom"] = atoms.float()
    return g, outcomes.float(), measured.float()


def from_arrays(arrays):
    nodes, edges = (
        [slice(*ends) for ends in pairwise(arrays[f"{kind}_offsets"].tolist())]
        for kind in ("node", "edge")
    )
    return [
        molecule(arrays["src"][bonds], arrays["dst"][bonds], arrays["atom_feat"][atoms], *labels)
        for atoms, bonds, *labels in zip(nodes, edges, arrays["label"], arrays["mask"])
    ]


def download():
    address, folder = "https://data.dgl.ai/dataset/tox21.csv.gz", dgl.data.utils.get_download_dir()
    return dgl.data.utils.download(address, folder, overwrite=False)


def from_smiles(path):
    from rdkit import Chem, rdBase

    molecules = []
    with gzip.open(path, "rt") as file, rdBase.BlockLogs():
        for row in csv.DictReader(file):
            if (structure := Chem.MolFromSmiles(row["smiles"])) is None:
                continue
            bonds = torch.from_numpy(Chem.GetAdjacencyMatrix(structure)).nonzero(as_tuple=True)
            atoms = torch.tensor([atom_features(atom) for atom in structure.GetAtoms()])
            assays = [cell for name, cell in row.items() if name.startswith(("NR-", "SR-"))]
            labels = torch.tensor([(float(cell or 0), cell != "") for cell in assays]).T
            molecules.append(molecule(*bonds, atoms, *labels))
    return molecules


def atom_features(atom):
    from rdkit.Chem import ValenceType

    def one_hot(value, choices):
        return [int(value == choice) for choice in choices]

    return [
        *one_hot(atom.GetSymbol(), ELEMENTS.split()),
        *one_hot(atom.GetDegree(), range(11)),
        *one_hot(atom.GetValence(ValenceType.IMPLICIT), range(7)),
        atom.GetFormalCharge(),
        atom.GetNumRadicalElectrons(),
        *one_hot(str(atom.GetHybridization()), ORBITALS.split()),
        int(atom.GetIsAromatic()),
        *one_hot(atom.GetTotalNumHs(), range(5)),
    ]
