"""A model in the forms in which it is handed over: a calculator, a query and so on."""
