"""Where episodes begin: immutable records for each flow, mesh and Re, made when first needed."""
