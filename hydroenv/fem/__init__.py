"""The discretisation in space: Taylor-Hood elements, and a flow as plain arrays on them."""
