"""One slope across groups (`absorb`), and errors by cluster: both follow from grouped states."""
