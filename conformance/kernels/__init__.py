"""What is compiled: a frozen description of each kernel, which gives its name and its CUDA source.

The modules here serve every family. Each family's description, rules and templates are in `families/`.
"""
