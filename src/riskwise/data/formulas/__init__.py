"""From a formula's text to the matrix that a model is fitted on."""
