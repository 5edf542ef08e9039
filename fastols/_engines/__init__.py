"""Who runs the kernels, and on which rows."""
