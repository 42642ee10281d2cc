"""Pivots of python-flint's exact matrices, which select independent rows and columns."""

from typing import TypeAlias

from flint import fmpq_mat, fmpz_mat, nmod_mat

ExactMatrix: TypeAlias = fmpz_mat | fmpq_mat | nmod_mat


def find_pivots(echelon: ExactMatrix, rank: int) -> list[int]:
    """Return the pivot columns of `echelon`, a matrix of this `rank` in row echelon form."""
    columns = []
    column = 0
    for row in range(rank):
        while echelon[row, column] == 0:
            column += 1
        columns.append(column)
    return columns


def find_pivot_columns(matrix: ExactMatrix) -> list[int]:
    """Return the indices of the leftmost columns that form a basis of the column space."""
    echelon, *_, rank = matrix.rref()  # for an integer matrix, the middle value is a denominator
    return find_pivots(echelon, rank)
