import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmhen.imaging.tiling import tile_grid
from mmhen.structures import Size


def test_a_frame_of_whole_tiles_is_cut_without_overlap():
    corners = [(tile.left, tile.top) for tile in tile_grid(Size(512, 1536), 512)]
    assert corners == [(0, 0), (512, 0), (1024, 0)]


@given(st.integers(1, 200), st.integers(1, 200), st.integers(20, 90), st.integers(0, 15))
def test_tiles_cover_the_frame_stay_inside_it_and_overlap_enough(height, width, side, overlap):
    covered, tiles = np.zeros((height, width), bool), tile_grid(Size(height, width), side, overlap)
    for tile in tiles:
        assert covered[tile.window].shape == tile.size
        covered[tile.window] = True
    assert covered.all()
    assert all(np.diff([tile.left for tile in tiles if tile.row == 0]) <= side - overlap)
