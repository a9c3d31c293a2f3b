"""Models of disease in relatives: kin-cohort and segregation analysis."""
