"""Convert any supported data source to a frame or an array, and read it. pandas is duck-typed and never imported."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from homotopy_ml.data.ambiguity import Data, Reading, select_reading
from homotopy_ml.data.frame import Frame, extract_frame
from homotopy_ml.data.labels import ModelLabels, normalize_label
from homotopy_ml.data.locations import Location
from homotopy_ml.data.numerals import CellArray, is_missing, is_numeral
from homotopy_ml.data.options import DataOptions
from homotopy_ml.data.sheets import Sheet, format_cell, parse_delimited_text, read_sheet
from homotopy_ml.data.split_numbers import find_field_ambiguity, join_split_numbers
from homotopy_ml.errors import InputError
from homotopy_ml.storage import prefix_errors_with_path

# The dtype kinds of signed integers, unsigned integers and floats.
REAL_DTYPE_KINDS = "iuf"
_format_cells = np.frompyfunc(format_cell, 1, 1)


@contextmanager
def _open_source(source: Any, labels: ModelLabels, options: DataOptions) -> Iterator[Sheet | Frame | CellArray | str]:
    """Yield the contents of `source`. A single line of inline data remains text.

    If `source` is a path, errors raised in the block are prefixed with it. "book.xlsx#name" selects a worksheet.
    """
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not _is_inline_data(source)):
        file_name = os.fsdecode(source)
        sheet_name = None
        if match := re.fullmatch(r"(.+\.xls[xm])#(.+)", file_name, re.I):
            file_name, sheet_name = match.groups()
        path = Path(file_name)
        with prefix_errors_with_path(path):
            yield read_sheet(path, sheet_name, options.separator)
    elif isinstance(source, str):
        has_lines = "\n" in source.strip() and not re.match(r"\s*\[(?!,)", source)
        yield parse_delimited_text(re.sub(r"\r\n?", "\n", source), options.separator) if has_lines else source
    elif hasattr(source, "iloc"):
        yield _convert_pandas_object(source, labels)
    elif isinstance(source, Mapping):
        yield _convert_mapping(source, labels)
    else:
        yield _convert_sequence(source)


def read_source(
    source: Any,
    labels: ModelLabels,
    options: DataOptions,
    read_table: Callable[[Frame | CellArray, DataOptions], Reading[Data]],
) -> Data:
    """Apply `read_table` to the table in `source`, and reject the result if the data have a second reading.

    `read_table` receives a frame if the data may have labels, and otherwise an array.
    """
    with _open_source(source, labels, options) as contents:

        def read(selected_options: DataOptions) -> Reading[Data]:
            return read_table(_extract_table(contents, labels, selected_options), selected_options)

        sheet = _split_inline_rows(contents, options) if isinstance(contents, str) else contents
        field_ambiguity = find_field_ambiguity(sheet, labels, options) if isinstance(sheet, Sheet) else None
        return select_reading(read, options, field_ambiguity)


def _extract_table(
    contents: Sheet | Frame | CellArray | str, labels: ModelLabels, options: DataOptions
) -> Frame | CellArray:
    """Apply the options that select the header, the rows and the fields."""
    if isinstance(contents, str):
        has_text_options = options.separator or options.decimal or options.thousands
        sheet = _split_inline_rows(contents, options) if has_text_options else None
        contents = sheet or _parse_inline_data(contents)
    if isinstance(contents, Sheet):
        if contents.text and options.separator not in (None, contents.separator):
            contents = parse_delimited_text(contents.text, options.separator)
        return extract_frame(join_split_numbers(contents, labels, options), labels, options)
    has_row_options = options.skip_rows or options.keep_rows
    if isinstance(contents, np.ndarray):
        if not (has_row_options or options.header):
            return contents
        if contents.ndim > 2:
            raise InputError(f"header, skip_rows and keep_rows require rows, but the array has {contents.ndim} axes")
        contents = convert_array_to_frame(contents, options)
    frame = replace(contents, options=options)
    if has_row_options:
        frame = frame.drop_skipped_rows()
    if options.header and frame.names is None:
        if len(frame) == 1:
            raise InputError("there is a header, but no data below it")
        return frame.promote_header()
    return frame


def convert_array_to_frame(array: CellArray, options: DataOptions) -> Frame:
    """Return a frame without a header for a vector or a matrix."""
    if array.ndim == 1:
        return Frame(None, [array], _locate_entry, options=options)
    return Frame(None, list(array.T), _locate_cell, options=options)


def _locate_entry(row: int, column: int) -> Location:
    return Location("entry", row + 1)


def _locate_cell(row: int, column: int) -> Location:
    return Location("row", row + 1, f"column {column + 1}")


def _is_inline_data(text: str) -> bool:
    """Return whether `text` is the data itself, and not a path."""
    if "\n" in text or "\0" in text or not text.strip():
        return True
    has_file_suffix = re.search(r"\.[A-Za-z]{2,}\w*(#.*)?$", text)
    if has_file_suffix or os.path.exists(text):  # noqa: PTH110, it never raises
        return False
    return bool(re.search(r"[,;=]|^[-+\[( .]*\d", text))


def _split_inline_rows(text: str, options: DataOptions) -> Sheet | None:
    """Parse a line such as "1,2; 3,4" as delimited text. Return None if it has brackets or assignments."""
    if re.search(r"[\[(=]", text):
        return None
    return parse_delimited_text(text if options.separator == ";" else text.replace(";", "\n"), options.separator)


def _parse_inline_data(text: str) -> Sheet | Frame | CellArray:
    """Parse text such as "8,6,5", "1 2; 3 4", "[[1, 2], [3, 4]]" or "AA=4, Aa=20, aa=8"."""
    assignments = [item.rpartition("=") for item in re.split("[,;]", text) if item.strip()]
    if assignments and all(label for label, _, _ in assignments):
        return _convert_keyed_counts([((label,), value) for label, _, value in assignments], is_unordered=False)
    lines = [line.strip("[]() \t\r\n").removesuffix(",") for line in re.split(r";|[\])]\s*,?\s*[\[(]", text)]
    rows = [re.split(r"\s*,\s*|(?<!/)\s+(?![\s/])", line) for line in lines if line]
    return _convert_sequence(rows[0] if len(rows) == 1 else rows)


def _to_cell_array(values: Any) -> CellArray:
    """Return `values` as an array of real numbers if possible, and otherwise of strings. Masked values are blank."""
    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), "", np.asarray(values, object))
    array = np.asarray(values)
    if array.dtype.kind in REAL_DTYPE_KINDS:
        return array
    return _format_cells(array if hasattr(values, "dtype") else np.array(values, object))


def _is_list_like(value: object) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes | Mapping | set | frozenset)


def _convert_sequence(source: Any) -> Sheet | Frame | CellArray:
    """Convert nested lists, a list of records, or a dense, sparse or structured array."""
    if hasattr(source, "toarray"):
        source = source.toarray()
    field_names = getattr(getattr(source, "dtype", None), "names", None)
    if field_names:
        return _convert_named_columns({name: source[name] for name in field_names})
    if hasattr(source, "tolist") and not hasattr(source, "dtype"):
        source = source.tolist()
    if not _is_list_like(source):
        raise InputError(f"expected a path, a list, an array or a pandas object as the data, not {source!r:.60}")
    if not hasattr(source, "dtype"):
        source = list(source)
    if isinstance(source, list) and source and all(isinstance(record, Mapping) for record in source):
        names = dict.fromkeys(name for record in source for name in record)
        return _convert_named_columns({name: [record.get(name) for record in source] for name in names})
    with suppress(ValueError):  # raised for rows of unequal length
        array = _to_cell_array(source)
        is_text_matrix = array.dtype == object and array.ndim == 2
        if array.size and (not is_text_matrix or all(is_numeral(cell) or is_missing(cell) for cell in array[0])):
            return array
    if len(source) == 0 or (len(source) == 1 and np.size(source[0]) == 0):
        raise InputError("there are no data")
    for row_number, row in enumerate(source, 1):
        if not _is_list_like(row) or any(map(_is_list_like, row)):
            raise InputError(f"the data are not rectangular: see item {row_number}")
    rows = [list(map(format_cell, row)) for row in source]
    return Sheet(rows, range(1, len(rows) + 1))


def _convert_named_columns(source: Mapping[Any, Any]) -> Frame:
    names = list(map(normalize_label, source))
    columns = []
    for name, values in zip(names, source.values()):
        if not hasattr(values, "dtype"):
            values = list(values)
        inspected_values = values if isinstance(values, list) else list(values[:1])
        if any(map(_is_list_like, inspected_values)):
            raise InputError(f"the column {name!r} must be one list of values")
        columns.append(_to_cell_array(values))
        if len(values) != len(columns[0]):
            raise InputError(
                f"the column {name!r} has {len(values):,} values, but {names[0]!r} has {len(columns[0]):,}"
            )
    if not columns or not len(columns[0]):
        raise InputError("there are no data")
    return Frame(names, columns, lambda i, j: Location("row", i + 1, f"column {names[j]!r}"))


def _convert_mapping(source: Mapping[Any, Any], labels: ModelLabels) -> Frame:
    """Convert a mapping to counts, or to lists. Lists of numbers are rows if that gives the model's shape."""
    if not all(map(_is_list_like, source.values())):
        return _convert_keyed_counts(list(_flatten_mapping(source, ())), is_unordered=isinstance(source, Counter))
    frame = _convert_named_columns(source)
    if (len(frame.columns), len(frame)) != labels.shape or len(frame.find_numeric_columns()) < len(frame.columns):
        return frame
    transposed_columns = [np.array(frame.names, object), *np.array(frame.columns).T]
    return Frame(
        None,
        transposed_columns,
        lambda i, j: Location("row", repr(frame.get_name(i)), f"entry {j}"),
        index_column_count=1,
    )


def _flatten_mapping(source: Mapping[Any, Any], parent_keys: tuple) -> Iterator[tuple[tuple, Any]]:
    """Yield each leaf of a nested mapping with the tuple of keys that leads to it."""
    for key, value in source.items():
        keys = (*parent_keys, *key) if isinstance(key, tuple) else (*parent_keys, key)
        if isinstance(value, Mapping):
            yield from _flatten_mapping(value, keys)
        else:
            yield keys, value


def _convert_keyed_counts(keyed_counts: Sequence[tuple[tuple, Any]], is_unordered: bool) -> Frame:
    """Convert pairs of a tuple of levels and a count to a frame with one column per variable and one of counts."""
    if not keyed_counts:
        raise InputError("there are no data")
    key_lengths = {len(keys) for keys, _ in keyed_counts}
    if len(key_lengths) > 1:
        raise InputError("the keys of the data must all name the same number of variables")
    variable_count = key_lengths.pop()
    rows = [(*keys, count) for keys, count in keyed_counts]
    columns = [np.array(list(map(format_cell, cells)), object) for cells in zip(*rows)]
    names = [""] * variable_count + ["count"]
    return Frame(names, columns, _locate_entry, index_column_count=variable_count, is_unordered=is_unordered)


def _convert_pandas_object(source: Any, labels: ModelLabels) -> Sheet | Frame | CellArray:
    """Convert a Series or a DataFrame. An index other than the default becomes the leading columns."""
    if not source.size:
        raise InputError("there are no data")
    index_columns = [] if _is_default_index(source.index) else _split_index(source.index)
    if source.ndim == 1:
        return _convert_series(source, index_columns)
    is_crosstab = source.columns.nlevels > 1 or source.columns.name is not None
    if labels.shape and is_crosstab:
        return _melt_crosstab(source)
    if not index_columns and _is_default_index(source.columns) and labels.shape:
        return _convert_sequence(source.to_numpy())
    value_columns = [source.iloc[:, j] for j in range(source.shape[1])]
    return _build_frame_from_pandas(index_columns, value_columns, list(source.columns), is_unordered=False)


def _convert_series(series: Any, index_columns: Sequence[Any]) -> Frame | CellArray:
    if not index_columns and series.name is None:
        return _convert_pandas_column(series)
    # value_counts sorts by frequency, which is not an order of the levels.
    is_unordered = series.name in ("count", "proportion") and series.is_monotonic_decreasing
    is_count_column = (
        series.index.is_unique
        and (len(index_columns) > 1 or series.name is None)
        and series.dtype.kind in REAL_DTYPE_KINDS
    )
    name = "count" if is_count_column else series.name
    return _build_frame_from_pandas(index_columns, [series], [name], is_unordered)


def _is_default_index(index: Any) -> bool:
    return index.name is None and index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _split_index(index: Any) -> list[Any]:
    """Return one flat index for each level of a pandas Index or MultiIndex."""
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _convert_pandas_column(column: Any) -> CellArray:
    array = column.to_numpy()
    if array.dtype.kind in REAL_DTYPE_KINDS:
        return array
    return np.asarray(_format_cells(np.where(column.isna(), "", array.astype(object))))


def _build_frame_from_pandas(
    index_columns: Sequence[Any], value_columns: Sequence[Any], value_names: Sequence[Any], is_unordered: bool
) -> Frame:
    """Combine index levels and Series in a frame. A categorical column retains the order of its categories."""
    columns = [*index_columns, *value_columns]
    index_names = [column.name for column in index_columns]
    names = [normalize_label(format_cell(name)) for name in (*index_names, *value_names)]
    level_orders = {}
    for j, column in enumerate(columns):
        categories = getattr(column.dtype, "categories", None)
        if categories is not None:
            level_orders[j] = list(map(normalize_label, categories))

    def locate_cell(row: int, column: int) -> Location:
        if column < len(index_columns):
            return Location("row", row + 1, "index")
        return Location("row", row + 1, f"column {names[column]!r}")

    return Frame(
        names,
        list(map(_convert_pandas_column, columns)),
        locate_cell,
        index_column_count=len(index_columns),
        level_orders=level_orders,
        is_unordered=is_unordered,
    )


def _melt_crosstab(crosstab: Any) -> Frame:
    """Convert a crosstab to long format, with its levels in their displayed order."""
    height, width = crosstab.shape
    variables = [level.repeat(width) for level in _split_index(crosstab.index)]
    variables += [level[np.tile(np.arange(width), height)] for level in _split_index(crosstab.columns)]
    return Frame(
        [*(normalize_label(format_cell(variable.name)) for variable in variables), "count"],
        [*map(_convert_pandas_column, variables), _to_cell_array(crosstab.to_numpy()).ravel()],
        lambda i, j: _locate_cell(*divmod(i, width)),
        index_column_count=len(variables),
        level_orders={j: list(map(normalize_label, variable.unique())) for j, variable in enumerate(variables)},
    )
