"""MOT text, the usual format for tracked boxes."""
