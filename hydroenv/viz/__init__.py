"""All drawing: frames of a flow, figures, plots and movies."""
