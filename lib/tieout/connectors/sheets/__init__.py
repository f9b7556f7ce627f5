"""What CSV files and workbooks share: a heading, rows of cells as text, and the types that a control gives those."""
