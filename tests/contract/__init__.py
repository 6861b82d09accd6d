"""The promises that every id keeps. A new id is held to them with no edit here."""
