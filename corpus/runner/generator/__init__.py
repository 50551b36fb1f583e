"""Composes random programs from parts, and knows the truth about each.

`leaks` and `harmless` draw parts and their sizes, whatever the language. `compose` puts a program together from them,
taking each part's code from the section of the same name in corpus/generated.
"""
