"""The primitives: each has a shape rule, a kernel, an array-API formula and derivatives."""
