"""CSV files. PyArrow splits their rows into cells, and this package says what the cells mean."""
