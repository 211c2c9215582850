"""Models from elsewhere: predicted values, simulations, and the fits of other libraries."""
