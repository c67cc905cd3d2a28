"""A fitted model as users call it: ids in, tables out."""
