"""Penalties, uniform shrinkage and selection, for any kind whose problem can be posed anew."""
