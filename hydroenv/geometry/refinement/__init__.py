"""Making the cells of any mesh smaller or larger by one factor."""
