"""Which cases exist, and the problems and operands that each one runs.

`family.Family` is what a kind of kernel must supply, and `registry` finds those in `families/`.
"""
