"""Imports run one way, and no folder outgrows a glance."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import tuplestat

ROOT = Path(tuplestat.__file__).parent
MDR_API = [
    "mdr._api",
    "mdr._scale",
    "mdr._estimator",
    "mdr._classifier",
    "mdr._regressor",
    "mdr.__init__",
]
# In each chain, a layer may import only itself and those before it.
CHAINS = [
    [
        "_core",
        "_data",
        "mdr._significance",
        "mdr._genetics",
        "mdr._scoring",
        "mdr._inference",
        "plot",
        "mdr._rules",
        "mdr._studied",
        "mdr._replication",
        "mdr",
        "mdr._engine",
        *MDR_API,
    ],
    [
        "_core",
        "ustat.summation",
        "ustat._data",
        "ustat._blocks",
        "ustat._estimators",
        "ustat._kernels",
        "ustat._intervals",
        "ustat._adjusted",
        "plot",
        "ustat._hypothesis",
        "ustat",
        "ustat._shifts",
        "ustat._two_samples",
        "ustat.__init__",
    ],
    [
        "_core",
        "_data",
        "io._cells",
        "io._files",
        "io._tabular",
        "io._series",
        "io._genotypes",
        "io",
    ],
    ["_core", "_data", "simulate"],
]
LAYERS = {layer for chain in CHAINS for layer in chain}
ON_TOP = ("cli", "__init__", "__main__")


def modules():
    paths = [path for path in ROOT.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]
    return [(".".join(path.relative_to(ROOT).with_suffix("").parts), path) for path in paths]


def imported_by(path):
    """Every import counts, even inside a function or for types alone."""
    text = path.read_text("utf-8")
    if path.suffix == ".py":
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
        pairs = [(node.module, alias.name) for node in nodes for alias in node.names]
    else:
        pairs = re.findall(r"from (\S+) c?import \(?\s*(\w+)", text)
    known = dict(modules())
    for module, name in pairs:
        if module.split(".")[0] == "tuplestat":
            start = module.split(".")[1:]
            candidates = ([*start, name], [*start, name, "__init__"], start, [*start, "__init__"])
            yield next(m for m in map(".".join, candidates) if m in known)


def layer_of(module):
    return max((x for x in LAYERS if f"{module}.".startswith(f"{x}.")), key=len)


def test_no_layer_imports_a_later_one():
    allowed = {(x, y) for chain in CHAINS for i, x in enumerate(chain) for y in chain[: i + 1]}
    imports = [
        (module, target)
        for module, path in modules()
        for target in imported_by(path)
        if not module.startswith(ON_TOP) and target != "_version"
    ]
    assert len(imports) > 500
    assert [pair for pair in imports if tuple(map(layer_of, pair)) not in allowed] == []


def test_no_imports_form_a_circle():
    sorter = graphlib.TopologicalSorter()
    for module, path in modules():
        sorter.add(module, *set(imported_by(path)) - {module})
    assert len(list(sorter.static_order())) > 100


def test_no_folder_has_too_many_modules():
    names = {module for module, _ in modules() if not module.endswith("__init__")}
    sizes = Counter(name.rpartition(".")[0] for name in names)
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}
