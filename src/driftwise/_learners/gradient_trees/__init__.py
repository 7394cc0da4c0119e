"""The one fitter of boosted trees, for `auto` and for forecasts."""
