"""Export a graph of models as GraphML, or as JSON in networkx's node-link format."""

import json
import re
from pathlib import Path

import networkx as nx

from homotopy_ml.errors import InputError
from homotopy_ml.storage import write_atomically

FORMAT_VERSION = 1
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def infer_graph_format(path: Path) -> str:
    """Return "graphml" or "json", according to the suffix of `path`."""
    format_name = path.suffix[1:].lower()
    if format_name not in ("graphml", "json"):
        raise InputError(f"{path}: the name of a graph's file must end in .graphml or .json")
    return format_name


def serialize_graph(graph: nx.MultiDiGraph, format_name: str) -> str:
    """Serialize `graph` in the format "json" or "graphml"."""
    versioned_graph = nx.MultiDiGraph(graph, format_version=FORMAT_VERSION)
    if format_name == "json":
        return json.dumps(nx.node_link_data(versioned_graph, edges="edges"))
    for name in versioned_graph:
        if _INVALID_XML_CHARACTER.search(name):
            raise InputError(f"GraphML cannot hold the control character in the name {name!r:.60}")
    # GraphML requires a unique id for each edge, so the edge keys are replaced by consecutive integers.
    versioned_graph.clear_edges()
    for edge_id, (source, target, attributes) in enumerate(graph.edges(data=True)):
        versioned_graph.add_edges_from([(source, target, edge_id, attributes)])
    lines = nx.generate_graphml(versioned_graph, named_key_ids=True)
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *lines])


def write_graph(graph: nx.MultiDiGraph, path: Path) -> None:
    """Write `graph` atomically, in the format that the suffix of `path` selects."""
    text = serialize_graph(graph, infer_graph_format(path))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text + "\n", "utf-8")
