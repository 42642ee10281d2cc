"""Bertini's format: settings between CONFIG and END, then declarations and definitions between INPUT and END."""

import re

from homotopy_ml.algebra.equation_set import EquationSet, assemble_equation_set, mask_comments
from homotopy_ml.algebra.expression import Expr, Graph
from homotopy_ml.algebra.parser import SourceSpan, build_syntax_error, parse_expression
from homotopy_ml.algebra.printing import ProgramPrinter
from homotopy_ml.errors import InputError
from homotopy_ml.system_formats.text_export import NameTable, eliminate_denominators, format_with_definitions

# A line that identifies a text as a Bertini input file.
BERTINI_KEYWORD = re.compile(
    r"^[ \t]*(?:(?:CONFIG|INPUT)\s*(?:%|$)|(?:INPUT[ \t]+)?(?:hom_)?variable_group\s+\w)", re.MULTILINE
)
_DECLARATION_KEYWORDS = ("variable_group", "variable", "function", "constant", "subfunction", "parameter")
# Each keyword with the reason or the alternative.
_UNSUPPORTED_KEYWORDS = {
    "hom_variable_group": "roots are affine here, so use variable_group and add an equation for a chart",
    "pathvariable": "it belongs to a user-defined homotopy",
    "random": "give the constant a value",
    "random_real": "give the constant a value",
    "definedSubfunction": "write the function out",
    **dict.fromkeys(("sin", "cos", "tan", "exp"), "equations must be rational"),
    "Pi": "numbers are exact here, so write it as a decimal",
}
_RESERVED_WORDS = {*_DECLARATION_KEYWORDS, *_UNSUPPORTED_KEYWORDS, "END", "INPUT", "CONFIG"}
_NAME_PATTERN = r"[A-Za-z]\w*(?:\[\w+\])*"
_DEFINITION = re.compile(rf"\s*({_NAME_PATTERN})\s*=")
_STATEMENT = re.compile(r"[^;\s][^;]*")
_END_KEYWORD = re.compile(r"\bEND\b")


def _reject_unsupported_keyword(word: str) -> None:
    if word in _UNSUPPORTED_KEYWORDS:
        raise InputError(f"Bertini's {word} is not supported: {_UNSUPPORTED_KEYWORDS[word]}")


class _SymbolTable:
    """The declarations and definitions of an input section, added in the order of their statements."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.graph = Graph()
        # The keyword that declared each name.
        self.declarations: dict[str, str] = {}
        self.definitions = {"I": self.graph.make_complex(1j)}

    def resolve_name(self, name: str) -> Expr:
        if name in self.definitions:
            return self.definitions[name]
        _reject_unsupported_keyword(name)
        if self.declarations.get(name) == "parameter":
            return self.graph.make_symbol(name)
        missing_step = "defined" if name in self.declarations else "declared"
        raise InputError(f"{name} is used before it is {missing_step}")

    def add_definition(self, name: str, span: SourceSpan) -> None:
        """Define `name` as the expression at `span`, which begins after the equals sign."""
        if name in self.definitions:
            raise build_syntax_error(self.text, span.start - 1, f"{name} is already defined")
        self.definitions[name] = parse_expression(self.text, self.graph, span=span, resolve_name=self.resolve_name)

    def add_declaration(self, statement: str) -> None:
        keyword, *arguments = statement.split(maxsplit=1)
        _reject_unsupported_keyword(keyword)
        if keyword not in _DECLARATION_KEYWORDS or not arguments:
            raise InputError("expected a declaration, such as variable_group x, y; or a definition, such as f = x - 1;")
        for name in map(str.strip, arguments[0].split(",")):
            if not re.fullmatch(_NAME_PATTERN, name):
                raise InputError(f"expected comma-separated names and then a semicolon, not {name!r:.40}")
            if name in self.declarations or name in self.definitions:
                raise InputError(f"{name} is already declared or defined")
            self.declarations[name] = keyword
            if keyword in ("variable", "variable_group"):
                self.definitions[name] = self.graph.make_symbol(name)

    def list_declared_names(self, *keywords: str) -> list[str]:
        return [name for name, keyword in self.declarations.items() if keyword in keywords]

    def to_equation_set(self) -> EquationSet:
        function_names = self.list_declared_names("function")
        if undefined_names := [name for name in function_names if name not in self.definitions]:
            raise InputError(f"the function {undefined_names[0]} is declared but never defined")
        parameter_names = self.list_declared_names("parameter")
        data = [self.graph.make_symbol(name) for name in parameter_names if name not in self.definitions]
        equations = [self.definitions[name] for name in function_names]
        unknowns = [self.definitions[name] for name in self.list_declared_names("variable", "variable_group")]
        return assemble_equation_set(equations, unknowns, data)


def _find_input_section(text: str) -> SourceSpan:
    """Return the span from INPUT, or else from the end of the settings, to END. All these keywords are optional."""
    preamble = re.search(r"\bINPUT\b", text) or re.match(r"(?>.*?\bCONFIG\b).*?\bEND\b;?", text, re.DOTALL)
    start = preamble.end() if preamble else 0
    end_keyword = _END_KEYWORD.search(text, start)
    return SourceSpan(start, end_keyword.start() if end_keyword else len(text))


def parse_bertini(text: str) -> EquationSet:
    """Parse an input file. Its settings, which configure Bertini's tracker, are ignored. Variable groups are merged."""
    text = mask_comments(text, "%")
    symbol_table = _SymbolTable(text)
    for statement in _STATEMENT.finditer(text, *_find_input_section(text)):
        if definition := _DEFINITION.match(text, *statement.span()):
            symbol_table.add_definition(definition[1], SourceSpan(definition.end(), statement.end()))
            continue
        try:
            symbol_table.add_declaration(statement[0])
        except InputError as error:
            raise build_syntax_error(text, statement.start(), str(error)) from None
    return symbol_table.to_equation_set()


def _is_valid_name(name: str) -> bool:
    """Return whether Bertini accepts `name`. Bertini 2 rejects a name that begins like one of its constants."""
    return bool(re.fullmatch(r"(?![eEiI]|[pP]i)[A-Za-z]\w*", name, re.ASCII)) and name not in _RESERVED_WORDS


def format_bertini(system: EquationSet) -> str:
    system = eliminate_denominators(system)
    name_table = NameTable(_is_valid_name, system)
    definitions, equation_texts = format_with_definitions(system.equations, name_table, ProgramPrinter("I", "/"))
    function_names = [name_table.allocate_name(f"f{k}") for k in range(1, len(equation_texts) + 1)]
    lines = [f"% {note}" for note in name_table.describe_renamings()]
    lines.append("CONFIG")
    if system.data:
        lines.append("ParameterHomotopy: 1;")
    elif len(system.equations) < len(system.unknowns):
        lines.append("TrackType: 1;")  # a positive-dimensional run
    lines += ["END;", "INPUT", f"variable_group {name_table.join_names(system.unknowns)};"]
    if system.data:
        lines.append(f"parameter {name_table.join_names(system.data)};")
    lines.append(f"function {', '.join(function_names)};")
    lines += [f"{name} = {text};" for name, text in [*definitions, *zip(function_names, equation_texts)]]
    lines.append("END;")
    return "\n".join(lines) + "\n"
