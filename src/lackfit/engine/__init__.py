"""The fitting engine: arrays in, arrays out."""
