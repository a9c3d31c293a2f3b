"""The portable equation as one expression, from which text, SQL and the calculator are made."""
