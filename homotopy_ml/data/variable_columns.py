"""Select the column of a frame for each variable of a Gaussian model."""

from homotopy_ml.algebra.natural_sort import compute_natural_sort_key
from homotopy_ml.data.frame import Frame
from homotopy_ml.data.labels import ModelLabels, are_default_names, find_label_indices, format_names, is_row_id_name
from homotopy_ml.data.numerals import is_numbering, is_numeral
from homotopy_ml.data.totals import is_total_label
from homotopy_ml.errors import InputError

_MAX_INSPECTED_ROWS = 100


def select_variable_columns(
    frame: Frame, variable_count: int, variables: list[str] | None
) -> tuple[list[int], list[str]]:
    """Return the column index and the name of each variable: by the names in `variables`, or else by position."""
    if variables:
        named_columns = _match_columns_by_name(frame, variables)
        if named_columns:
            return named_columns, variables
    columns = _find_data_columns(frame, variable_count)
    names = [frame.get_name(j) for j in columns]
    if len(columns) != variable_count:
        raise _make_column_count_error(names, variable_count)
    has_row_ids = names[0] and is_row_id_name(names[0]) and is_numbering(frame.columns[columns[0]])
    if has_row_ids and variable_count > 1 and len(frame) > 2:
        raise InputError(
            f"the column {names[0]!r} numbers the rows, which leaves {variable_count - 1} for the model's "
            f"{variable_count} variables. Rename it if it is a variable."
        )
    if variables and all(names) and are_default_names(names) and names != sorted(names, key=compute_natural_sort_key):
        raise InputError(
            f"the columns {format_names(names)} are numbered out of order, and are not named as the model's labels "
            f"{format_names(variables)}. Rename them, or put them in order."
        )
    if variables and (not all(names) or are_default_names(names)):
        return columns, variables
    return columns, [name or str(position) for position, name in enumerate(names, 1)]


def _match_columns_by_name(frame: Frame, variables: list[str]) -> list[int] | None:
    """Return the column of each variable, or None if the columns or the variables are only numbered."""
    header = frame.names
    if not header:
        return None
    matches = find_label_indices(variables, header)
    columns = [j for j in matches if j is not None]
    for j in columns:
        if header.count(header[j]) > 1:
            raise InputError(f"two columns are named {header[j]!r}")
    if None not in matches:
        return columns
    numeric_column_names = [header[j] for j in frame.find_numeric_columns()]
    if not columns and (are_default_names(variables) or are_default_names(numeric_column_names)):
        return None
    if all(map(str.isdigit, variables)) and is_numbering(numeric_column_names):
        return None
    missing_name = variables[matches.index(None)]
    raise InputError(
        f"no column is named {missing_name!r}, as in the model's labels. There are {format_names(header)}."
    )


def _find_data_columns(frame: Frame, variable_count: int) -> list[int]:
    """Return the numeric columns, without row numbers and totals if there are more than `variable_count`."""
    columns = frame.find_numeric_columns()
    if frame.names and len(columns) > variable_count:
        first_name = frame.get_name(columns[0])
        # R names the column of row names X when it reads its own output.
        if is_row_id_name(first_name) or (first_name == "X" and is_numbering(frame.columns[columns[0]])):
            columns = columns[1:]
    if len(columns) > variable_count:
        columns = [j for j in columns if not is_total_label(frame.get_name(j), ModelLabels(()))]
    if len(columns) < variable_count:
        # Include columns with only a few numbers, so that the error names an invalid cell.
        for j in range(frame.index_column_count, len(frame.columns)):
            if j not in (*columns, *frame.label_columns) and any(
                is_numeral(str(cell)) for cell in frame.columns[j][:_MAX_INSPECTED_ROWS]
            ):
                columns.append(j)
    return sorted(columns)


def _make_column_count_error(names: list[str], variable_count: int) -> InputError:
    message = f"the data have {len(names):,} columns of numbers"
    if any(names):
        message += f" ({format_names(names)})"
    message += f", but the model has {variable_count} variables."
    if any(names) and len(names) > variable_count:
        message += " Name the ones to use in the model's labels."
    return InputError(message)
