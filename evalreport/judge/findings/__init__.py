"""Each module asks one question of the results, and yields its answers as statements."""
