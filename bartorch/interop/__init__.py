"""Our terms, in the solvers of other libraries.

Each module here imports the library it is named after, and this package imports none of them.
`adapt(term, shape)` presents a term on the image itself. `split(term, shape)` presents any term
weight·g(Gx) as a pair: the function weight·g, and G as that library's linear operator.
"""
