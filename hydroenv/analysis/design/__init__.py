"""Model-based design: reduced models of a flow, and the controllers that follow from them."""
