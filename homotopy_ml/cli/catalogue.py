"""`homotopy-ml catalogue`"""

import inspect
import json
from pathlib import Path
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import json_option, plot_option

_add_option = click.option(
    "--add", "added_models", metavar="MODEL", multiple=True, help="Add a model file, name or sweep."
)


@click.group()
def catalogue() -> None:
    """Browse the named families of models, and the relations between them.

    \b
    Examples:
      homotopy-ml catalogue list
      homotopy-ml catalogue show rank:4,4,2
      homotopy-ml catalogue graph rank --plot rank.png
    """


def _describe_family(family: str) -> dict[str, Any]:
    from homotopy_ml.catalogue.names import list_family_options

    entries = {name: entry for name, entry in hml.catalogue.published().items() if name.partition(":")[0] == family}
    return {
        "family": family,
        "usage": hml.catalogue.usage(family),
        "description": inspect.getdoc(hml.catalogue.FAMILIES[family]),
        "options": list_family_options(family),
        "published": [entry._asdict() for entry in entries.values()],
    }


@catalogue.command("list")
@click.argument("words", nargs=-1)
@json_option
def list_families(words: tuple[str, ...], as_json: bool) -> None:
    """List the families, or those whose name or description has all the WORDS.

    \b
    Example:
      homotopy-ml catalogue list gaussian graph
    """
    families = []
    for family in map(_describe_family, hml.catalogue.FAMILIES):
        text = f"{family['usage']} {family['description']}".lower()
        if all(word.lower() in text for word in words):
            families.append(family)
    if as_json:
        click.echo(json.dumps(families))
        return
    width = max((len(family["usage"]) for family in families), default=0)
    lines = [f"{family['usage']:<{width}}  {family['description'].splitlines()[0]}" for family in families]
    click.echo("\n".join(lines) or "No family has those words.", err=not lines)


def _add_model(graph: Any, source: str) -> str:
    model = hml.load_model(source)
    return hml.catalogue.add(graph, model, model.name or Path(source).stem)


def _add_models(graph: Any, sources: tuple[str, ...]) -> list[str]:
    from homotopy_ml.catalogue.patterns import expand_ranges

    return [_add_model(graph, member) for source in sources for member in expand_ranges(source)]


def _format_edge(edge: Any) -> str:
    text = f"{edge.source}  {edge.relation}  {edge.target}"
    if edge.power > 1:
        text += f" ({edge.power} times)"
    return text


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _show_family(family: str, as_json: bool) -> None:
    from homotopy_ml.persistence.tables import format_table

    record = _describe_family(family)
    if as_json:
        click.echo(json.dumps(record))
        return
    paragraphs = [record["usage"], record["description"]]
    if record["options"]:
        paragraphs.append(f"Options: {', '.join(record['options'])}")
    if record["published"]:
        paragraphs.append(format_table(["name", "value", "checked", "source", "note"], record["published"]))
    click.echo("\n\n".join(paragraphs))


@catalogue.command()
@click.argument("model")
@click.option("--toml", is_flag=True, help="Print only the model's file.")
@json_option
def show(model: str, toml: bool, as_json: bool) -> None:
    """Describe a family, or a MODEL with its published degree and its relations.

    \b
    Examples:
      homotopy-ml catalogue show brownian-tree
      homotopy-ml catalogue show model.toml
      homotopy-ml catalogue show chy:6 --toml > model.toml
    """
    from homotopy_ml.catalogue.names import list_family_options, normalize_name
    from homotopy_ml.persistence.model_file import format_model_file

    if (
        normalize_name(model) in hml.catalogue.FAMILIES
        and ":" in hml.catalogue.usage(normalize_name(model))
        and not toml
    ):
        _show_family(normalize_name(model), as_json)
        return
    loaded_model = hml.load_model(model)
    if toml:
        click.echo(format_model_file(loaded_model.definition))
        return
    from homotopy_ml.catalogue.relations.graph import list_default_names

    # Models with generic coefficients take the longest to build, and have no relations outside their family.
    candidates = []
    for name in list_default_names():
        family = name.partition(":")[0]
        if "draw" not in list_family_options(family) or normalize_name(model).startswith(family):
            candidates.append(name)
    graph = hml.catalogue.graph(candidates)
    node = _add_model(graph, model)
    attributes = graph.nodes[node]
    relations = hml.catalogue.related(graph, node)
    description = _describe_family(attributes["family"])["description"] if "family" in attributes else None
    if as_json:
        record = {"name": node, **attributes, "description": description, "definition": loaded_model.definition}
        click.echo(json.dumps(record | {"relations": [edge._asdict() for edge in relations]}, default=str))
        return
    citation = None
    if "published" in attributes:
        citation = "Published degree: {published} ({checked})\n  {citation}".format(**attributes)
    paragraphs = [
        repr(loaded_model),
        description,
        citation,
        attributes.get("note"),
        "\n".join(map(_format_edge, relations)),
    ]
    click.echo("\n\n".join(filter(None, paragraphs)))


@catalogue.command()
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@_add_option
@click.option("--relation", "relations", multiple=True, help="Keep only edges of this type, such as ml-dual-of.")
@click.option("--steps", type=click.IntRange(0), default=0, help="Also keep the models within this many edges.")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "json", "graphml"], case_sensitive=False), default="text"
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write a .graphml or .json file.")
@plot_option
@json_option
def graph(
    patterns: tuple[str, ...],
    added_models: tuple[str, ...],
    relations: tuple[str, ...],
    steps: int,
    output_format: str,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """List, export or draw the relations between all models, or those that match a PATTERN.

    A pattern is a name, a family, a sweep, or text with the wildcards * and ?.

    \b
    Examples:
      homotopy-ml catalogue graph --output catalogue.graphml
      homotopy-ml catalogue graph rank:4,4..6,2 --steps 1 --plot rank.svg
      homotopy-ml catalogue graph segre --add model.toml --relation special-scaling-of
    """
    from homotopy_ml.catalogue.patterns import build_name_matcher
    from homotopy_ml.catalogue.relations.export import infer_graph_format, serialize_graph, write_graph
    from homotopy_ml.catalogue.relations.graph import list_default_names

    if output:
        infer_graph_format(output)
    full_graph = hml.catalogue.graph(filter(build_name_matcher(() if steps else patterns), list_default_names()))
    exact_names = tuple(pattern for pattern in patterns if ":" in pattern and not {"*", "?"} & set(pattern))
    added_nodes = _add_models(full_graph, (*exact_names, *added_models))
    subgraph = hml.catalogue.select(
        full_graph, *patterns, *(added_nodes if patterns else ()), relations=relations, steps=steps
    )
    if not subgraph:
        raise hml.InputError(f"no model in the graph matches {' or '.join(patterns):.200}. Try: catalogue list")
    if output:
        write_graph(subgraph, output)
    if plot:
        hml.plot_catalogue(subgraph, plot)
    if as_json or output_format != "text":
        click.echo(serialize_graph(subgraph, "json" if as_json else output_format))
        return
    edges = hml.catalogue.related(subgraph)
    if not output and not plot:
        for edge in edges:
            click.echo(_format_edge(edge))
    click.echo(f"{_format_count(len(subgraph), 'model')}, {_format_count(len(edges), 'relation')}")
