"""Classical controllers: proportional-derivative control and a few other control laws."""
