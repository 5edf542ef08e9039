"""Small calls, prepared once for each signature of their arguments.

The general path spends some hundred microseconds in Python on checking, naming and describing its columns. None of that
depends on their values. So when a call comes again with the same types, shapes and options, it keeps what the general
path worked out, and only points the same kernels at the new arrays. It gives the same bits.

Whatever does depend on the values, such as an error or a key that was not foreseen, goes back to the general path.
"""
