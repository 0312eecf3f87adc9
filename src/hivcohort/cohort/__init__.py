"""From raw exports to clean tables, with every row accounted for."""
