"""Toys from meshes: read from a file, fitted to the unit box, and kept in a compact form."""
