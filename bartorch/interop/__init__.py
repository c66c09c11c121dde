"""Our terms, in the solvers of other libraries."""
