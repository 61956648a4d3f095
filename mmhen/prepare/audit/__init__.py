"""Finding copies and near-duplicates among images."""
