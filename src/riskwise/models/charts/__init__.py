"""A model as sums of points, for a nomogram or a points chart."""
