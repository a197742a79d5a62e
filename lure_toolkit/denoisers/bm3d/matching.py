"""Block matching: the search for the blocks that most resemble each reference block.

The search window is cut into tiles of 8×8 displacements, so that one block operation advances 64
candidates. The edges of the reference blocks cut the image into cells, so that overlapping
references share their squared differences.
"""

import numpy as np

from lure_toolkit.denoisers.bm3d.blocks import AREA, SIDE, filled, find, load, smallest, store
from lure_toolkit.runtime.compiled import kernel

# The smallest distances of all the tiles must fit in one block.
MAX_SEARCH = (AREA - 1) // 2


def window_side(search: int) -> int:
    """Return the side of the search window, rounded up to whole tiles."""
    return -(-(2 * search + 1) // SIDE) * SIDE


@kernel
def _cut(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the edges of the cells along one axis, and each block's range of cells."""
    edges = np.empty(2 * len(starts), np.int64)
    first, end = np.empty_like(starts), np.empty_like(starts)
    count = opened = closed = 0
    for position in range(starts[0], starts[-1] + SIDE + 1):
        opens = opened < len(starts) and position == starts[opened]
        closes = position == starts[closed] + SIDE
        if opens:
            first[opened] = count
            opened += 1
        if closes:
            end[closed] = count
            closed += 1
        if opens or closes:
            edges[count] = position
            count += 1
    return edges[:count], first, end


@kernel
def _measure(
    guide: np.ndarray, rows: np.ndarray, columns: np.ndarray, penalty: np.ndarray, search: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances by reference, tile and place in the tile, and each tile's smallest."""
    width, pixels = guide.shape[1], guide.ravel()
    side = len(penalty)
    tiles = side // SIDE
    row_edges, top, bottom = _cut(rows)
    column_edges, left, right = _cut(columns)
    across = len(column_edges) - 1
    cells = np.empty((len(row_edges) - 1, across, AREA), np.float32)
    distances = np.empty((len(rows) * len(columns), tiles**2, AREA), np.float32)
    minima = np.full((len(distances), AREA), np.inf, np.float32)

    for tile in range(tiles**2):
        tile_y, tile_x = tile // tiles * SIDE, tile % tiles * SIDE
        shift = (tile_y - search) * width + tile_x - search
        for i in range(len(cells)):
            for j in range(across):
                squares = filled(0)
                for y in range(row_edges[i], row_edges[i + 1]):
                    for at in range(y * width + column_edges[j], y * width + column_edges[j + 1]):
                        difference = pixels[np.uintp(at)] - load(guide, at + shift, width)
                        squares = squares + difference * difference
                store(squares, cells, (i * across + j) * AREA, SIDE)

        for row in range(len(rows)):
            for column in range(len(columns)):
                distance = load(penalty, tile_y * side + tile_x, side)
                for i in range(top[row], bottom[row]):
                    for j in range(left[column], right[column]):
                        distance = distance + load(cells, (i * across + j) * AREA, SIDE)
                reference = row * len(columns) + column
                store(distance, distances, (reference * tiles**2 + tile) * AREA, SIDE)
                minima[reference, tile] = smallest(distance)
    return distances, minima


@kernel
def match(
    guide: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    penalty: np.ndarray,
    search: int,
    group: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the closest blocks to each reference block of a small grid.

    Parameters
    ----------
    guide
        The image to match on, inside a margin of infinities that holds every search window.
    rows, columns
        Strictly increasing coordinates of the references' top left corners.
    penalty
        Added to the summed squared differences, by displacement. Its side is
        ``window_side(search)``. It is infinite beyond ``search``, and at ``[search, search]``,
        which is the reference itself.
    search
        The largest displacement along each axis.
    group
        The number of blocks wanted for each reference.

    Returns
    -------
    corners : ndarray of shape (references, group, 2)
        Row and column of the reference, then of its matches, closest first.
    counts : ndarray of shape (references,)
        How many matches were found: fewer than ``group`` where the candidates run out.
    """
    distances, minima = _measure(guide, rows, columns, penalty, search)
    tiles = len(penalty) // SIDE
    corners = np.empty((len(distances), group, 2), np.int64)
    counts = np.ones(len(distances), np.int64)
    for reference in range(len(distances)):
        corners[reference, 0, 0] = rows[reference // len(columns)]
        corners[reference, 0, 1] = columns[reference % len(columns)]
    # Ranks run outermost because one reference's picks must wait for each other.
    for rank in range(1, group):
        for row in range(len(rows)):
            for column in range(len(columns)):
                reference = row * len(columns) + column
                by_tile = load(minima, reference * AREA, SIDE)
                best = smallest(by_tile)
                if not best < np.inf:
                    continue
                tile = find(by_tile, best)
                start = (reference * tiles**2 + tile) * AREA
                place = find(load(distances, start, SIDE), best)
                distances[reference, tile, place] = np.inf
                minima[reference, tile] = smallest(load(distances, start, SIDE))
                down = tile // tiles * SIDE + place // SIDE - search
                right = tile % tiles * SIDE + place % SIDE - search
                corners[reference, rank, 0] = rows[row] + down
                corners[reference, rank, 1] = columns[column] + right
                counts[reference] += 1
    return corners, counts
