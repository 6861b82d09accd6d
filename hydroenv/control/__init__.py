"""Classical controllers: proportional-derivative control, and the others that ship."""
