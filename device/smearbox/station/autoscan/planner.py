"""Which field comes next: a spiral from the reader's place, which keeps to the film and leans to its better parts."""

import numpy as np

from smearbox.exam.terms import Film
from smearbox.station.autoscan.stage import within_travel

# Fields of a column overlap by enough to be registered. Columns keep a gap that no cell can span, which saves a
# sixth of the fields.
_OVERLAP, _GAP_UM = 0.2, 8.0
# The costs of a field, in moves from one field to the next: for each turn of the spiral, for the picture half
# way that a field needs if it overlaps no other, and for poor film.
_TURN_COST, _BRIDGE_COST, _POOR_COST = 3.0, 1.5, 60.0
# The spiral is this many fields tall for each one wide, since a move down the picture is the shorter one.
_TALL = 2
# Counts vary by chance, so film with this share of the best film's worth is as good.
_GOOD_ENOUGH = 0.7
_NEIGHBOURHOOD_FIELDS, _DOUBT_FIELDS = 1.5, 2.0
# Each such share of a thin film's cells that lie on others halves its worth. Sparse film is only slow, but piled
# cells are miscounted.
_PILED_HALVES = 0.025

Cell = tuple[int, int]


def worth_of(film: Film, cells: int, piled_share: float) -> float:
    """A thick field is worth its white cells, and a thin one its red cells if they lie one deep."""
    return cells if film is Film.THICK else cells * 0.5 ** (piled_share / _PILED_HALVES)


class Planner:
    """`film_um` is the size of the film in one picture."""

    def __init__(self, film_um: complex) -> None:
        self._pitch = film_um.real + _GAP_UM, film_um.imag * (1 - _OVERLAP)
        self._open: set[Cell] = {(0, 0)}
        self._visited: set[Cell] = set()
        self._worths: dict[Cell, float] = {}
        self._here: Cell = 0, 0

    def place_of(self, cell: Cell) -> complex:
        return complex(cell[0] * self._pitch[0], cell[1] * self._pitch[1])

    def cell_at(self, place: complex) -> Cell:
        return round(place.real / self._pitch[0]), round(place.imag / self._pitch[1])

    def next_cell(self) -> Cell | None:
        """None when no film is left within reach."""
        cells = sorted(self._open)
        if not cells:
            return None
        grid = np.array(cells)
        costs = np.abs(grid - self._here) @ (_TALL, 1) + _TURN_COST * np.ceil(np.abs(grid) / (1, _TALL)).max(axis=1)
        costs += _BRIDGE_COST * np.array([self._visited.isdisjoint({(x, y - 1), (x, y + 1)}) for x, y in cells])
        if any(self._worths.values()):
            known, worths = np.array(list(self._worths)), np.array(list(self._worths.values()))
            weights = np.exp(-((grid[:, None] - known) ** 2).sum(axis=2) / (2 * _NEIGHBOURHOOD_FIELDS**2))
            expected = (weights @ worths + _DOUBT_FIELDS * worths.mean()) / (weights.sum(axis=1) + _DOUBT_FIELDS)
            costs += _POOR_COST * np.maximum(_GOOD_ENOUGH - expected / expected.max(), 0)
        return cells[int(costs.argmin())]

    def visit(self, cell: Cell, *, film: bool) -> None:
        """Only a field of film leads on to its neighbours."""
        self._here = column, row = cell
        self._visited.add(cell)
        around = {(column + 1, row), (column - 1, row), (column, row + 1), (column, row - 1)} if film else set()
        self._open = (self._open | {each for each in around if within_travel(self.place_of(each))}) - self._visited

    def rate(self, cell: Cell, worth: float) -> None:
        self._worths[cell] = worth
